"""The stories of a period that could reach the top of a list. Only these are scored."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from devtrends.analysis.ranking import HALF_AGE
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import EARLIEST, Arguments, all_of, time_conditions
from devtrends.store.queries.search import START, find_horizon, matches
from devtrends.store.queries.selection import Selection

LATEST = 600  # stories; where fewer pass the filter, all are scored
PER_SOURCE = 20
WIDELY_CARRIED = 200
WEEK = timedelta(days=7)
_MOST_PER_SOURCE = 500
_MOST_TRIED = 5_000  # of a source's posts, to find those that pass the filter
_MOST_IN_A_WEEK = 50_000


@dataclass(frozen=True)
class Contenders:
    ids: list[int]
    is_cut: bool  # more stories pass the filter
    searched_since: datetime | None


async def contenders(
    conn: Connection,
    chosen: Selection,
    now: datetime,
    *,
    best: bool = False,
    leave_out: Collection[int] = (),
    depth: int = 0,
) -> Contenders:
    """Enough to fill `depth` places. `leave_out` takes with it each story's whole event."""
    if leave_out:
        rows = await conn.fetch(
            """SELECT b.story_id FROM story_events a JOIN story_events b USING (event_id)
               WHERE a.story_id = ANY ($1::bigint[])""",
            list(leave_out),
        )
        leave_out = {*leave_out, *(row[0] for row in rows)}
        depth += min(len(leave_out), _MOST_PER_SOURCE)
    most = max(LATEST, 2 * depth)
    ids, searched_since = await _latest(conn, chosen, most)
    is_cut = len(ids) == most
    # A story of a past period may have been mentioned since, and is then not among its latest.
    if is_cut or (best and chosen.wanted.until):
        picker = _Picker(conn, chosen, now, best, min(max(PER_SOURCE, depth), _MOST_PER_SOURCE))
        for pick in (picker.most_points, picker.each_source, picker.weighted, picker.widest):
            ids += await pick()
    return Contenders(list(set(ids).difference(leave_out)), is_cut, searched_since)


async def _latest(
    conn: Connection, chosen: Selection, most: int
) -> tuple[list[int], datetime | None]:
    if chosen.query.exact:
        chosen = replace(chosen, wanted=chosen.wanted.by_latest_mention())
        horizon = await find_horizon(conn, chosen, most)
        found = await matches(conn, chosen, horizon=horizon, after=START, limit=most)
        return [place.story for place in found], horizon.since if horizon else None
    bind = Arguments([most])
    conditions = chosen.conditions(bind) + time_conditions(chosen.wanted, "s.mentioned_at", bind)
    rows = await conn.fetch(
        f"""SELECT id FROM stories s WHERE {all_of(conditions)}
            ORDER BY mentioned_at DESC, id LIMIT $1""",
        *bind,
    )
    return [row["id"] for row in rows], None


@dataclass(frozen=True)
class _Picker:
    """Each way for a story to be strong, as a statement that reads little of a long period."""

    conn: Connection
    chosen: Selection
    now: datetime
    best: bool
    per_source: int

    @property
    def _end(self) -> datetime:
        return min(self.now, self.chosen.wanted.until or self.now)

    def _back(self, span: timedelta) -> datetime:
        return max(self._end - span, self.chosen.wanted.since or EARLIEST)

    @property
    def _start(self) -> datetime:
        """With decay, nothing older than a week can keep up."""
        return (self.chosen.wanted.since or EARLIEST) if self.best else self._back(WEEK)

    def _in_span(self, column: str, start: datetime, bind: Arguments) -> str:
        return all_of(time_conditions(replace(self.chosen.wanted, since=start), column, bind))

    def _passes(self, story_id: str, bind: Arguments, *more: str) -> str:
        """Asked story by story, since a query over all of them can cost far more."""
        conditions = all_of([*more, *self.chosen.conditions(bind)])
        return f"(SELECT {conditions} FROM stories s WHERE s.id = {story_id})"

    async def _ids(self, sql: str, bind: Arguments) -> list[int]:
        return [row[0] for row in await self.conn.fetch(sql, *bind)]

    async def most_points(self) -> list[int]:
        found = []
        for start in {self._start, self._start if self.best else self._back(HALF_AGE)}:
            bind = Arguments([start])
            posted = self._in_span("least(published_at, first_seen_at)", start, bind)
            latest = [] if self.best else [self._in_span("s.mentioned_at", start, bind)]
            found += await self._ids(
                f"""SELECT story_id FROM sources o, LATERAL (
                        SELECT story_id, row_number() OVER () AS turn FROM (
                            SELECT (SELECT story_id FROM entries WHERE id = entry_id) FROM (
                                SELECT entry_id FROM mentions
                                WHERE source_id = o.id AND score > 0 AND first_seen_at >= $1
                                  AND {posted}
                                ORDER BY score DESC LIMIT {_MOST_TRIED}) m OFFSET 0
                        ) each WHERE {self._passes("each.story_id", bind, *latest)}
                        LIMIT {self.per_source}
                    ) own ORDER BY turn, story_id LIMIT {LATEST + 4 * self.per_source}""",
                bind,
            )
        return found

    async def each_source(self) -> list[int]:
        """So that a flood from one source displaces no other."""
        bind = Arguments()
        recent = self._in_span("mentioned_at", self._back(WEEK), bind)
        return await self._ids(
            f"""SELECT id FROM (
                    SELECT id FROM (
                        SELECT (array_agg(id))[:{PER_SOURCE}] AS latest FROM (
                            SELECT id, source_ids[1] AS source_id FROM stories s
                            WHERE {all_of([recent, *self.chosen.options(bind)])}
                            ORDER BY mentioned_at DESC, id LIMIT {_MOST_IN_A_WEEK}
                        ) week GROUP BY source_id
                    ) by_source, unnest(latest) WITH ORDINALITY AS own (id, turn)
                    ORDER BY turn, id DESC LIMIT {LATEST // 2}
                ) each WHERE {self._passes("each.id", bind)}""",
            bind,
        )

    async def weighted(self) -> list[int]:
        """The latest of each source that the operator favours."""
        weights, sources = self.chosen.wanted.rules.weights, self.chosen.sources
        bind = Arguments([[id_ for name, id_ in sources.items() if weights.get(name, 1) > 1]])
        posted = self._in_span("least(published_at, first_seen_at)", self._start, bind)
        latest = [] if self.best else [self._in_span("s.mentioned_at", self._start, bind)]
        return await self._ids(
            f"""SELECT story_id FROM unnest($1::integer[]) o (id), LATERAL (
                    SELECT story_id FROM (
                        SELECT (SELECT story_id FROM entries WHERE id = entry_id) FROM mentions
                        WHERE source_id = o.id AND first_seen_at >= {bind(self._start)} AND {posted}
                        ORDER BY first_seen_at DESC, published_at DESC LIMIT {_MOST_TRIED}
                    ) each WHERE {self._passes("each.story_id", bind, *latest)} LIMIT {PER_SOURCE}
                ) own""",
            bind,
        )

    async def widest(self) -> list[int]:
        """The stories with the most independent sources, and those of the largest events."""
        bind = Arguments()
        in_span = self._in_span("s.mentioned_at", self._start, bind)
        passes = self._passes("each.id", bind)
        return await self._ids(
            f"""(SELECT id FROM (
                    SELECT id FROM stories s WHERE sites > 1 AND {in_span}
                    ORDER BY sites DESC, mentioned_at DESC LIMIT {_MOST_TRIED}
                 ) each WHERE {passes} LIMIT {WIDELY_CARRIED})
                UNION ALL
                (SELECT id FROM (
                    SELECT unnest(ids) AS id FROM (
                        SELECT array_agg(s.id) AS ids
                        FROM story_events JOIN stories s ON s.id = story_id WHERE {in_span}
                        GROUP BY event_id ORDER BY count(*) DESC, event_id DESC LIMIT {_MOST_TRIED}
                    ) events
                 ) each WHERE {passes} LIMIT {2 * WIDELY_CARRIED})""",
            bind,
        )
