from dataclasses import replace
from datetime import timedelta

import pytest

from devtrends.analysis.search.query import parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.output import to_json
from devtrends.store.queries import contenders, listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.whole_story import whole_story
from tests.newsroom import ids, newsroom  # noqa: F401
from tests.support import START

DAY = timedelta(days=1)
WEEK = Filter(since=START - 7 * DAY)


async def events(conn, wanted=WEEK, **options):
    rows = await listing.best_events(conn, wanted, START, limit=20, **options)
    return [[row.story, *(other.story for other in row.coverage)] for row in rows]


async def test_an_event_is_one_row_and_plain_top_keeps_a_row_a_story(news, conn):
    small, alone, big = [await news.post(f"Post {n}", source="hn", score=n) for n in (30, 60, 40)]
    event = await news.event(small, big)
    assert await events(conn) == [[big, small], [alone]]
    plain = (await listing.top(conn, WEEK, START)).items
    assert [(row.story, row.event) for row in plain] == [
        (alone, None),
        (big, event),
        (small, event),
    ]
    assert b"coverage" not in to_json(plain)
    assert [e.event for e in (await listing.entries(conn, WEEK)).items] == [event, None, event]
    shown = await whole_story(conn, small, START)
    assert [other.story for other in shown.coverage] == [big]
    assert {j.story: j.reason for j in shown.event_joins} == {
        small: f"like {big}",
        big: f"like {small}",
    }
    assert await events(conn, leave_out=[small]) == [[alone]]
    (row,) = await listing.rows_of(conn, [small], WEEK, START, by_event=True)
    assert (row.story, row.coverage[0].story) == (big, small)


async def test_a_lead_passes_the_filter_and_coverage_is_neither_muted_nor_private(news, conn):
    loud = await news.post("Loud owl", source="hn", score=500)
    quiet = await news.post("Quiet heron", source="hn", score=5)
    secret = await news.post("Secret", source="mail")
    await news.event(loud, quiet, secret)
    assert await events(conn, replace(WEEK, search="heron")) == [[quiet, loud, secret]]
    assert await events(conn, replace(WEEK, public=True)) == [[loud, quiet]]
    muting = replace(WEEK, rules=Rules({"owls": parse_query("owl")}))
    assert [sorted(row) for row in await events(conn, muting)] == [[quiet, secret]]
    shown = await whole_story(conn, quiet, START, public=True)
    assert [join.story for join in shown.event_joins] == [loud]
    await conn.execute("DELETE FROM story_events WHERE story_id = $1", loud)
    assert (await whole_story(conn, quiet, START, public=True)).event is None


@pytest.mark.parametrize(("search", "few"), [(None, 2), (None, 99), ("post", 99)])
async def test_the_best_are_found_among_all_of_the_period(news, conn, monkeypatch, search, few):
    monkeypatch.setattr(contenders, "FEW", few)
    monkeypatch.setattr(contenders, "LATEST", 2)
    monkeypatch.setattr(contenders, "ALL", 2)
    await news.post("Post of last month", source="hn", hours=900, score=9000)
    biggest = await news.post("Post", source="hn", hours=600, score=1834)
    favoured = await news.post("Post", source="vendor", hours=500)
    carried = await news.post("Post", source="a", hours=400)
    await news.mention(carried, "b")
    covered = [await news.post("Post", source=name, hours=300) for name in "cde"]
    await news.event(*covered)
    for _ in range(9):
        await news.post("Post", source="hn", score=0)
    month = Filter(since=START - 30 * DAY, search=search, rules=Rules(weights={"vendor": 3}))
    page = await listing.top(conn, month, START, by_event=True, best=True, limit=4)
    assert set(ids(page)) == {biggest, favoured, carried, covered[0]}


@pytest.mark.parametrize(("best", "few"), [(False, 2), (True, 2), (True, 99)])
async def test_muted_stories_take_no_contenders_place(news, conn, monkeypatch, best, few):
    for name, value in {"FEW": few, "LATEST": 2, "ALL": 4, "PER_SOURCE": 2}.items():
        monkeypatch.setattr(contenders, name, value)
    strong = await news.post("Heron", source="hn", hours=9, score=400)
    for hours in (1, 2, 3, 500, 501):
        await news.post("Heron", source="hn", hours=hours, score=1)
        await news.post("Owl", source="hn", hours=hours, score=5000)
    wanted = Filter(since=START - 30 * DAY, rules=Rules({"owls": parse_query("owl")}))
    page = await listing.top(conn, wanted, START, best=best, limit=2)
    assert [row.title for row in page.items] == ["Heron", "Heron"]
    assert ids(page)[0] == strong


async def test_a_list_reads_on_past_any_number_of_muted_stories(news, conn, monkeypatch):
    for name, value in {"LATEST": 1, "ALL": 2, "PER_SOURCE": 1}.items():
        monkeypatch.setattr(contenders, name, value)
    strong = await news.post("Heron", source="hn", hours=30, score=400)
    weak = [await news.post("Heron", source="hn", hours=20 + n, score=1) for n in range(3)]
    for _ in range(9):
        await news.post("Owl", source="hn", score=5000)
    wanted = Filter(rules=Rules({"owls": parse_query("owl source:hn")}))
    assert ids(await listing.top(conn, wanted, START, limit=1)) == [strong]
    assert ids(await listing.newest(conn, wanted, limit=2)) == weak[:2]


async def test_paging_goes_past_the_first_contenders_and_says_where_it_stops(
    news, conn, monkeypatch
):
    monkeypatch.setattr(contenders, "LATEST", 2)
    monkeypatch.setattr(contenders, "ALL", 2)
    posts = [await news.post("Post", source="hn", hours=400 + n, score=50 + n) for n in range(30)]
    seen, page = [], await listing.top(conn, Filter(), START, best=True, limit=4)
    while page.cursor:
        seen += ids(page)
        page = await listing.top(conn, Filter(), START, best=True, limit=4, cursor=page.cursor)
    assert (seen + ids(page), page.is_cut) == (posts[::-1], False)
    monkeypatch.setattr(listing, "_MAX_DEPTH", 2)
    page = await listing.top(conn, Filter(), START, limit=2)
    while page.cursor:
        page = await listing.top(conn, Filter(), START, limit=2, cursor=page.cursor)
    assert page.is_cut


async def test_a_link_that_returns_shows_todays_headline_date_and_points(news, conn):
    then, today = START - 24 * DAY, START - timedelta(hours=2)
    link = await news.post("Taken down", source="hn", hours=24 * 24, score=900, published_at=then)
    other = await news.post("Other", source="hn", hours=30, score=90)
    await news.mention(link, "hn", title="It is back", score=40, published_at=today)
    assert await events(conn) == [[other], [link]]
    row = (await listing.top(conn, WEEK, START, best=True)).items[1]
    assert (row.title, row.dated_at, row.first_dated_at) == ("It is back", today, then)
    assert [mention.score for mention in row.carriers] == [40]
    assert ids(await listing.newest(conn, Filter())) == [link, other]
    (past,) = (await listing.top(conn, Filter(until=then + DAY), START, best=True)).items
    assert (past.title, past.dated_at, past.carriers[0].score) == ("Taken down", then, 900)
