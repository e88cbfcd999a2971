"""The odds that a passage belongs to the article, by a small forest of boosted decision trees.

`weights.json` has a tree a line. `python -m benchmarks.training.extraction` rebuilds it.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import orjson

from devtrends.model import Json

_BATCH = 10  # trees; most passages are beyond doubt after the first batch or two
_BEYOND_DOUBT = 1.2


def log_odds(features: Sequence[float]) -> float:
    total = 0.0
    for batch in _batches():
        for node in batch:
            while type(node) is list:  # a branch; a leaf is a number
                feature, threshold, low, high = node
                node = low if features[feature] <= threshold else high
            total += node
        if abs(total) > _BEYOND_DOUBT:
            break
    return total


@cache
def _batches() -> list[list[Json]]:
    trees = orjson.loads(Path(__file__).with_name("weights.json").read_bytes())
    return [trees[i : i + _BATCH] for i in range(0, len(trees), _BATCH)]
