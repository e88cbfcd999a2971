from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from devtrends.analysis.search.query import parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.analysis.trends.periods import Period, PeriodLength, collection, edges
from devtrends.store.queries import listing
from devtrends.store.queries.filters import BadParameter, Filter
from devtrends.store.queries.history import count_history
from tests.newsroom import newsroom  # noqa: F401
from tests.support import START

DAY = timedelta(days=1)


async def test_a_point_counts_exactly_the_stories_of_its_list(news, conn):
    titles = ["Zig in Rust", "Zig news", "A crypto coin in Zig", "Gardens"]
    for n in range(16):
        source, url = ("mail" if n % 5 == 0 else "hn"), f"https://s{n % 3}.example/{n}"
        story = await news.post(titles[n % 4], "On zig.", source=source, hours=n * 18, url=url)
        if n % 3 == 0:
            await news.mention(story, "mail", title="Zig again")
    queries = [
        "zig",
        "topic:rust OR title:news",
        "-title:zig",
        "site:s1.example source:mail",
        "the",
        "topic:rust",
        "-source:hn",
    ]
    base = Filter(since=START - 14 * DAY, rules=Rules({"coins": parse_query("crypto")}))
    for wanted, total in (
        (base, 12),
        (replace(base, muted=True), 16),
        (replace(base, public=True), 9),
    ):
        points = await count_history(conn, queries, wanted, PeriodLength.WEEK, START)
        assert sum(point.total for point in points if point.query == "zig") == total
        for point in points:
            span = replace(wanted, since=point.start, until=point.end)
            found = await listing.search(conn, replace(span, search=point.query), START)
            assert point.stories == len(found.items), point
            assert point.total == len((await listing.newest(conn, span)).items)
            assert point.share * point.total == pytest.approx(point.stories, abs=1e-4)
            assert point.is_unfinished == (point.start <= START < point.end)


@pytest.mark.parametrize(
    ("step", "days"),
    [("day", ["02-28", "02-29", "03-01", "03-02"]), ("week", ["02-26", "03-04"]),
     ("month", ["02-01", "03-01", "04-01"])],
)  # fmt: skip
def test_periods_follow_the_calendar(step, days):
    since = datetime(2024, 2, 28, 23, tzinfo=UTC)
    assert [f"{edge:%m-%d}" for edge in edges(since, since + 2 * DAY, PeriodLength(step))] == days


@pytest.mark.parametrize(
    ("totals", "days_polled", "expected"),
    [
        ([0, 9, 12, 20, 25, 31, 700, 90], 0, "nlllllff"),  # a young archive, with feeds' backlogs
        ([700, 650, 0, 150, 720, 100], 0, "ffnlff"),  # an outage
        ([700, 650, 150, 720, 100], 7, "fffff"),  # a holiday
        ([700, 600, 9000, 650, 720, 100], 7, "ffffff"),  # a flood
    ],
)
def test_thin_periods_are_told_from_quiet_and_unfinished_ones(totals, days_polled, expected):
    starts = [START + 7 * n * DAY for n in range(len(totals))]
    periods = [
        Period(at, at + 7 * DAY, n, days_polled) for at, n in zip(starts, totals, strict=True)
    ]
    assert "".join(each[0] for each in collection(periods, starts[-1] + DAY)) == expected


async def test_limits_are_named(conn):
    for queries, since in (([], None), ([*"123456789"], None), (["x"], START - 3000 * DAY),
                           (["x"], START + DAY)):  # fmt: skip
        with pytest.raises(BadParameter):
            await count_history(conn, queries, Filter(since=since), PeriodLength.DAY, START)
