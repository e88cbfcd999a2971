"""The geometry of charts, in a box of 100 by 100 that the stylesheet stretches.

Each value has a slot of equal width, over which the page lays its date and number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

_BAR_SHARE = 0.72  # of its slot
_STUB = 2  # so that a zero shows as a zero


@dataclass(frozen=True)
class LineChart:
    stroke: str
    area: str
    dots: str  # the latest value, and any that has no neighbour to draw a line to
    gaps: str  # a line down each slot without a value, after the first one


def line(values: Sequence[int | None]) -> LineChart | None:
    """Scaled to the values' own range."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    low, high, slot = min(known), max(known), 100 / len(values)

    def depth(value: int) -> float:
        return 50 if low == high else 92 - 84 * (value - low) / (high - low)

    lines = _runs([None if value is None else depth(value) for value in values])
    missing = [n for n in range(values.index(known[0]), len(values)) if values[n] is None]
    return LineChart(
        stroke="".join(_path(run) for run in lines if run[1:]),
        area="".join(f"{_path(run)}V100H{run[0][0]:.2f}z" for run in lines if run[1:]),
        dots="".join(f"{_path(run[-1:])}h0" for run in lines if not run[1:] or run is lines[-1]),
        gaps="".join(f"M{(n + 0.5) * slot:.2f} 0V100" for n in missing),
    )


def stroke(depths: Sequence[float | None]) -> str:
    """A line through the slots' middles. None is a gap, which it does not cross."""
    return "".join(_path(run) for run in _runs(depths) if run[1:])


def _runs(depths: Sequence[float | None]) -> list[list[tuple[float, float]]]:
    slot = 100 / len(depths)
    groups = groupby(enumerate(depths), lambda pair: pair[1] is None)
    runs = ([((n + 0.5) * slot, y) for n, y in group if y is not None] for _, group in groups)
    return list(filter(None, runs))


def _path(points: Sequence[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:.2f} {y:.1f}" for x, y in points)


def bars(values: Sequence[int]) -> list[str]:
    """A path for each value, from zero."""
    slot, high = 100 / max(len(values), 1), max(values, default=0) or 1
    return [
        f"M{(n + (1 - _BAR_SHARE) / 2) * slot:.2f} 100v-{max(100 * value / high, _STUB):.0f}"
        f"h{slot * _BAR_SHARE:.2f}V100z"
        for n, value in enumerate(values)
    ]


def ticks(high: float, *, least_step: float) -> list[float]:
    """Up to six round numbers, from 0 to one that `high` does not pass."""
    rough = max(high / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    return [n * step for n in range(max(math.ceil(high / step), 1) + 1)]
