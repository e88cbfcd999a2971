"""Calendar periods in UTC, and which of them were collected well enough to compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from itertools import accumulate

DAY = timedelta(days=1)
# Of the usual number of stories. A weekend day has about half. While the daemon was polling, a
# quiet spell is real, unless it is so quiet that most sources must have been missing.
_LITTLE, _LITTLE_WHILE_POLLING = 1 / 3, 1 / 8


class PeriodLength(StrEnum):
    DAY = "day"
    WEEK = "week"  # from Monday
    MONTH = "month"


class Collected(StrEnum):
    FULL = "full"
    LITTLE = "little"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime
    total: int  # stories
    days_polled: int


def edges(since: datetime, until: datetime, step: PeriodLength) -> Iterator[datetime]:
    """The starts of the whole periods that cover a span, and then the last one's end."""
    edge = datetime.combine(since.astimezone(UTC), time(), UTC)
    edge -= (
        DAY
        * {
            PeriodLength.DAY: 0,
            PeriodLength.WEEK: edge.weekday(),
            PeriodLength.MONTH: edge.day - 1,
        }[step]
    )
    yield edge
    while edge < until:
        edge += DAY * {PeriodLength.DAY: 1, PeriodLength.WEEK: 7, PeriodLength.MONTH: 31}[step]
        yield (edge := edge.replace(day=1) if step is PeriodLength.MONTH else edge)


def collection(periods: Sequence[Period], now: datetime) -> list[Collected]:
    """Each is judged by its stories a day, so that an unfinished period is not a thin one."""
    days = [(min(period.end, now) - period.start) / DAY for period in periods]
    rates = sorted(p.total / max(d, 1) for p, d in zip(periods, days, strict=True))
    # One flood, such as a new source's undated archive, does not make polled periods thin.
    least_polled, least_unpolled = (
        _LITTLE_WHILE_POLLING * _usual(rates[:-1]),
        _LITTLE * _usual(rates),
    )

    def judge(period: Period, days: float) -> Collected:
        least = least_polled if period.days_polled >= days else least_unpolled
        if not period.total:
            return Collected.NONE
        return Collected.LITTLE if period.total < least * days else Collected.FULL

    return list(map(judge, periods, days))


def _usual(rates: Sequence[float]) -> float:
    """Of rising rates, the one that the median story was collected at.

    A plain median would take the long, thin backlog of a young archive for normal.
    """
    half = sum(rates) / 2
    return next((r for r, run in zip(rates, accumulate(rates), strict=True) if run >= half), 0)
