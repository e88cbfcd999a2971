"""The odds that a passage belongs to the article, by a small forest of boosted decision trees.

`weights.json` has a tree a line. A branch is [feature, threshold, if at most, if above] and a
leaf is a number. `python -m benchmarks.training.extraction` rebuilds it.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import orjson

Tree = Any
Batch = Callable[[Sequence[float]], float]
_BATCH = 10  # trees; most passages are beyond doubt after the first batch or two
_BEYOND_DOUBT = 1.2


def log_odds(features: Sequence[float]) -> float:
    total = 0.0
    for batch in _forest():
        total += batch(features)
        if abs(total) > _BEYOND_DOUBT:
            break
    return total


@cache
def _forest() -> list[Batch]:
    return _compile(orjson.loads(files(__package__).joinpath("weights.json").read_bytes()))


def _compile(trees: list[Tree]) -> list[Batch]:
    """As expressions the trees take 0.09 ms a page, and 0.19 if walked: 3% of an extraction.

    Only numbers get into the source.
    """
    sums = (
        " + ".join(map(_expression, trees[i : i + _BATCH])) for i in range(0, len(trees), _BATCH)
    )
    return [eval(f"lambda x: {expression}", {}) for expression in sums]


def _expression(tree: Tree) -> str:
    if not isinstance(tree, list):
        return f"{tree:f}"
    feature, threshold, low, high = tree
    return f"({_expression(low)} if x[{feature:d}] <= {threshold:f} else {_expression(high)})"
