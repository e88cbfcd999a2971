"""Series as SVG paths in a box of 100 by 100, which the stylesheet stretches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

_BAR_SHARE = 0.72  # of its slot
_STUB = 3  # so that a zero shows as a zero


@dataclass(frozen=True)
class LineChart:
    stroke: str
    area: str
    dots: str  # the latest value, and any that has no neighbour to draw a line to
    gaps: str  # spans without a value, after the first one
    low: int
    high: int


def line(values: Sequence[int | None]) -> LineChart | None:
    """Scaled to the values' own range. None is a gap, which no line crosses."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    low, high = min(known), max(known)
    step = 100 / max(len(values) - 1, 1)
    stroke = area = dots = gaps = latest = ""
    for is_gap, group in groupby(enumerate(values), lambda pair: pair[1] is None):
        run = list(group)
        left, right = run[0][0] * step, run[-1][0] * step
        if is_gap:
            if latest:
                gaps += f"M{left - step:.1f} 0H{min(right + step, 100):.1f}V100H{left - step:.1f}z"
            continue
        points = [f"{n * step:.1f} {_height(v, low, high):.1f}" for n, v in run if v is not None]
        latest = f"M{points[-1]}h0"
        if len(points) == 1:
            dots += latest
        else:
            stroke += f"M{'L'.join(points)}"
            area += f"M{left:.1f} 100L{'L'.join(points)}V100z"
    return LineChart(stroke, area, dots + latest, gaps, low, high)


def _height(value: int, low: int, high: int) -> float:
    return 50 if low == high else 92 - 84 * (value - low) / (high - low)


def bars(values: Sequence[int]) -> list[str]:
    """A path for each value, from zero."""
    slot, high = 100 / max(len(values), 1), max(values, default=0) or 1
    return [
        f"M{n * slot:.2f} 100v-{max(100 * value / high, _STUB):.0f}h{slot * _BAR_SHARE:.2f}V100z"
        for n, value in enumerate(values)
    ]
