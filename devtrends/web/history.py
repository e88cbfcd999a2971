"""The history page: any queries on one pair of axes."""

from dataclasses import dataclass, replace
from itertools import groupby

from aiohttp import web

from devtrends.analysis.trends.periods import Collected, PeriodLength
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.history import MAX_QUERIES, Growth, HistoryPoint, count_history, growth
from devtrends.store.queries.selection import hints
from devtrends.store.queries.trends import topic_history
from devtrends.web import charts
from devtrends.web.links import field_query
from devtrends.web.parameters import Parameters
from devtrends.web.rendering import render
from devtrends.web.site import Visit

_EXAMPLES = 3  # the week's largest topics, for a visitor who has asked nothing yet
_LEAST_IN_A_HALF = 2  # periods


@dataclass(frozen=True)
class Series:
    query: str
    points: list[HistoryPoint]
    depths: list[float | None]  # from the chart's top, in percent; None is not drawn
    stroke: str
    unfinished_stroke: str
    growth: Growth | None


async def page(visit: Visit) -> web.Response:
    given = Parameters(
        visit, "q", "since", "until", "by", "muted", "show", strict=False, lists=["q"]
    )
    wanted, queries = given.filter(), given.each("q")
    step = given.choice("by", {step: step for step in PeriodLength}, PeriodLength.WEEK)
    as_share = given.choice("show", {"share": True, "stories": False}, True)

    async def read(conn: Connection) -> tuple[list[HistoryPoint], list[str]]:
        asked = queries or await _examples(conn, visit)
        points = await count_history(conn, asked, wanted, step, visit.now) if asked else []
        doubts = [await hints(conn, replace(wanted, search=query)) for query in queries]
        return points, list(dict.fromkeys(hint for own in doubts for hint in own))

    points, doubts = await visit.site.read(read)
    drawn = [_value(point, as_share) or 0 for point in points]
    ticks = charts.ticks(max(drawn, default=0), least_step=0.01 if as_share else 1)
    series = [
        _series(list(own), as_share, ticks[-1]) for _, own in groupby(points, lambda p: p.query)
    ]
    return await render(
        visit,
        "history.html",
        {**given, "q": queries},
        series=series,
        queries=[each.query for each in series] or queries,
        most=MAX_QUERIES,
        ticks=ticks,
        step=step,
        as_share=as_share,
        hints=doubts,
    )


async def _examples(conn: Connection, visit: Visit) -> list[str]:
    topics = await topic_history(conn, visit.now, 7, public=visit.public, mutes=visit.rules)
    return [field_query("topic", each.topic) for each in topics[:_EXAMPLES]]


def _value(point: HistoryPoint, as_share: bool) -> float | None:
    """A thin period has none: drawn, it would look like a fall."""
    if point.collection is not Collected.FULL:
        return None
    return 100 * point.share if as_share else point.stories


def _series(points: list[HistoryPoint], as_share: bool, top: float) -> Series:
    values = (_value(point, as_share) for point in points)
    depths = [None if value is None else 100 - 100 * value / top for value in values]
    is_running = points[-1].is_unfinished
    found = growth(points)
    return Series(
        query=points[0].query,
        points=points,
        depths=depths,
        stroke=charts.stroke([*depths[:-1], None] if is_running else depths),
        unfinished_stroke=charts.stroke([None] * (len(depths) - 2) + depths[-2:]) * is_running,
        growth=found if found and found.periods >= _LEAST_IN_A_HALF else None,
    )
