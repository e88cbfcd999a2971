"""Counts of terms and topics over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta

from devtrends.analysis.search.rules import Rules
from devtrends.analysis.trends import rising as rules
from devtrends.store.postgres.database import Connection, Row
from devtrends.store.queries.selection import hidden_ids

HISTORY = 14  # windows in a sparkline, the present one included
_MIN_PAST = timedelta(days=26)
_MAX_WINDOW = timedelta(days=36500)
# These bound the work, however long the window and however many the stories.
_MAX_PAST_STORIES = 25_000
_MAX_TERMS = 5000
_MAX_STORIES_READ = 60  # of one term
_LEADING_STORIES = 3


@dataclass(frozen=True)
class StoryLink:
    story: int
    title: str
    url: str | None


@dataclass(frozen=True)
class RisingTerm:
    term: str
    label: str
    count: int
    expected: float
    score: float
    history: list[int]  # stories in each of up to HISTORY windows, oldest first
    related: list[str]
    stories: list[StoryLink]


@dataclass(frozen=True)
class TopicHistory:
    topic: str
    count: int
    history: list[int]  # by UTC day, up to today


async def rising(
    conn: Connection,
    now: datetime,
    *,
    window: timedelta = timedelta(hours=48),
    topics: bool = False,
    limit: int = 20,
    public: bool = False,
    mutes: Rules | None = None,
) -> list[RisingTerm]:
    """Rising terms, or topics, in the `window` that ends at `now`, strongest first."""
    counter = _Counter(conn, now, min(window, _MAX_WINDOW), topics)
    hidden = await hidden_ids(conn, counter.start, now, mutes, public=public)
    counter = replace(counter, hidden=hidden)
    present = await counter.present()
    if not present:
        return []
    totals, windows = await counter.totals()
    ages = await counter.past([row["term"] for row in present])
    tallies = (rules.TermCount(term, n, weight, len(ages[term])) for term, n, weight in present)
    candidates = rules.shortlist(tallies, totals)
    stories = await counter.stories([trend.term for trend in candidates])
    return [
        RisingTerm(
            term=trend.label.lower(),
            label=trend.label,
            count=trend.count,
            expected=round(trend.expected, 2),
            score=round(trend.score, 2),
            history=[*map(ages[trend.term].count, range(windows - 1, 0, -1)), trend.count],
            related=trend.related,
            stories=[StoryLink(s.id, s.title, s.url) for s in trend.stories[:_LEADING_STORIES]],
        )
        for trend in rules.rank(candidates, stories, totals)[:limit]
    ]


async def topic_history(
    conn: Connection, now: datetime, days: int, *, public: bool = False, mutes: Rules | None = None
) -> list[TopicHistory]:
    """The largest topic first."""
    start = datetime.combine(now.astimezone(UTC), time(), UTC) - timedelta(days=days - 1)
    rows = await conn.fetch(
        """SELECT topic, day, count(*) FROM (
               SELECT unnest(topics) AS topic, date_part('day', dated_at - $1)::int AS day
               FROM story_terms WHERE dated_at BETWEEN $1 AND $2
                 AND story_id NOT IN (SELECT unnest($3::bigint[]))
           ) t GROUP BY topic, day""",
        start,
        now,
        await hidden_ids(conn, start, now, mutes, public=public),
    )
    histories: defaultdict[str, list[int]] = defaultdict(lambda: [0] * days)
    for topic, day, count in rows:
        histories[topic][day] = count
    return [
        TopicHistory(topic, sum(history), history)
        for topic, history in sorted(histories.items(), key=lambda item: (-sum(item[1]), item[0]))
    ]


# In every query below, $1 and $2 are the ends of a span, and $3 the stories that are not shown.
_SPAN = """story_terms WHERE dated_at > $1 AND dated_at <= $2
    AND story_id NOT IN (SELECT unnest($3::bigint[]))"""
_PAST = f"{_SPAN} ORDER BY dated_at DESC LIMIT {_MAX_PAST_STORIES}"
# IS TRUE keeps this a hashed subplan. As a join, the planner guesses ten terms and nests loops.
_IS_WANTED = """(term IN (SELECT unnest($4::text[]) COLLATE "C")) IS TRUE"""


@dataclass(frozen=True)
class _Counter:
    """The queries behind one list of trends."""

    conn: Connection
    now: datetime
    window: timedelta
    of_topics: bool
    hidden: Sequence[int] = ()

    @property
    def start(self) -> datetime:
        return self._back(max(self.window * HISTORY, self.window + _MIN_PAST))

    @property
    def _column(self) -> str:
        return "topics" if self.of_topics else "terms"

    @property
    def _present(self) -> tuple[datetime, datetime, Sequence[int]]:
        return self._back(self.window), self.now, self.hidden

    @property
    def _past(self) -> tuple[datetime, datetime, Sequence[int]]:
        return self.start, self._back(self.window), self.hidden

    def _back(self, span: timedelta) -> datetime:
        return self.now - min(span, self.now - datetime(2, 1, 1, tzinfo=UTC))

    async def present(self) -> list[Row]:
        """Term, stories and weight, for the terms with enough of them."""
        return await self.conn.fetch(
            f"""SELECT term, count(*), sum(weight) AS weight FROM (
                    SELECT unnest({self._column}) AS term,
                           1 + $4::float8 * least(mentions - 1, $5) AS weight
                    FROM {_SPAN}
                ) t GROUP BY term HAVING count(*) > 1 AND sum(weight) >= $6
                ORDER BY weight DESC, term LIMIT {_MAX_TERMS}""",
            *self._present,
            rules.REPEAT_WEIGHT,
            rules.MAX_REPEATS,
            rules.MIN_WEIGHT,
        )

    async def totals(self) -> tuple[rules.Window, int]:
        """The sizes of present and past, and how many whole windows the two cover."""
        [(stories, publishers)] = await self.conn.fetch(
            f"SELECT count(*), count(DISTINCT publisher) FROM {_SPAN}", *self._present
        )
        [(past, oldest)] = await self.conn.fetch(
            f"SELECT count(*), min(dated_at) FROM (SELECT dated_at FROM {_PAST}) t", *self._past
        )
        windows = HISTORY
        if past == _MAX_PAST_STORIES:
            windows = min(windows, (self.now - oldest) // self.window)
        return rules.Window(max(stories, 1), publishers, past, self.of_topics), windows

    async def past(self, terms: Sequence[str]) -> defaultdict[str, bytes]:
        """For each term a byte a story, which says how many windows ago that was."""
        rows = await self.conn.fetch(
            f"""SELECT term, string_agg(age, '') FROM (
                    SELECT unnest(terms) AS term, age FROM (
                        SELECT {self._column} AS terms, set_byte('0', 0,
                            least(1 + floor(date_part('epoch', $2 - dated_at) / $5), 255)::int
                        ) AS age FROM {_PAST}
                    ) s
                ) t WHERE {_IS_WANTED} GROUP BY term""",
            *self._past,
            terms,
            self.window.total_seconds(),
        )
        return defaultdict(bytes, map(tuple, rows))

    async def stories(self, terms: Sequence[str]) -> defaultdict[str, list[rules.TermStory]]:
        """Each term's stories in the window, the most mentioned and then the newest first."""
        chosen = await self.conn.fetch(
            f"""SELECT term, (array_agg(story_id ORDER BY mentions DESC, dated_at DESC, story_id))
                             [:{_MAX_STORIES_READ}] AS ids
                FROM (SELECT unnest({self._column}) AS term, story_id, mentions, dated_at
                      FROM {_SPAN}) t
                WHERE {_IS_WANTED} GROUP BY term""",
            *self._present,
            terms,
        )
        rows = await self.conn.fetch(
            """SELECT s.id, s.title, s.url, t.publisher, t.mentions, t.terms
               FROM stories s JOIN story_terms t ON t.story_id = s.id
               WHERE s.id = ANY($1::bigint[]) AND t.story_id = ANY($1)""",
            list({each for row in chosen for each in row["ids"]}),
        )
        known = {row["id"]: rules.TermStory(*row) for row in rows}
        # A story may have been joined to another between the two statements.
        return defaultdict(
            list, {term: [known[each] for each in ids if each in known] for term, ids in chosen}
        )
