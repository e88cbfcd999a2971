"""The stories of a period that could reach the top of a list. Only these are scored."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from devtrends.analysis.ranking import HALF_AGE
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import EARLIEST, Arguments, Filter, all_of, time_conditions
from devtrends.store.queries.search import START, Place, find_horizon, matches
from devtrends.store.queries.selection import Selection

ALL = 600  # where fewer stories pass the filter, all are scored
FEW = 4_000  # where fewer do, all their points are read; otherwise, each source's highest first
LATEST = 200
PER_SOURCE = 20
WIDELY_CARRIED = 100
WEEK = timedelta(days=7)
_MOST_PER_SOURCE = 500
_TRIES = 40  # stories that are tried against the filter, for each that is wanted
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
    by_event: bool = False,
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
    enough = max(ALL, 2 * depth)
    latest, searched_since = await _latest(conn, chosen, enough)
    is_cut = len(latest) >= enough
    ids = [place.story for place in (latest[: max(LATEST, 2 * depth)] if is_cut else latest)]
    per_source = min(max(PER_SOURCE, depth), _MOST_PER_SOURCE)
    picker = _Picker(conn, chosen, now, best, per_source, latest)
    # A story of a past period may have been mentioned since, and is then not among its latest.
    is_past = best and chosen.wanted.until is not None
    if is_cut and not best and not chosen.query.exact and latest[-1].dated_at < picker.start:
        ids += [place.story for place in latest if place.dated_at >= picker.start]
    elif is_cut or is_past:
        few = None if is_cut else list(ids)
        if is_cut and best and (few := await _if_few(conn, chosen)):
            ids += await picker.strongest_among(few)
        if few is None or is_past:
            ids += await picker.most_points() + await picker.widest()
        ids += await picker.each_source() + await picker.weighted()
        if by_event and best:
            ids += await picker.largest_events(few)
    return Contenders(list(set(ids).difference(leave_out)), is_cut, searched_since)


async def _latest(
    conn: Connection, chosen: Selection, most: int
) -> tuple[list[Place], datetime | None]:
    """By their own date under a query of words, and otherwise by their latest mention."""
    if chosen.query.exact:
        chosen = replace(chosen, wanted=chosen.wanted.by_latest_mention())
        horizon = await find_horizon(conn, chosen, most)
        found = await matches(conn, chosen, horizon=horizon, after=START, limit=most)
        return found, horizon.since if horizon else None
    bind = Arguments()
    sql = chosen.first(bind, "s.mentioned_at", "mentioned_at DESC, id", most)
    rows = await conn.fetch(sql, *bind)
    return [Place(*row) for row in rows], None


async def _if_few(conn: Connection, chosen: Selection) -> list[int] | None:
    """All that pass the filter, mutes aside: those are asked later, of the ones that are picked."""
    if chosen.query.exact:
        return None
    bind, wanted = Arguments([FEW]), replace(chosen.wanted, muted=True)
    conditions = replace(chosen, wanted=wanted).conditions(bind)
    conditions += time_conditions(wanted, "s.mentioned_at", bind)
    rows = await conn.fetch(f"SELECT id FROM stories s WHERE {all_of(conditions)} LIMIT $1", *bind)
    return [row["id"] for row in rows] if len(rows) < FEW else None


@dataclass(frozen=True)
class _Picker:
    """Each way for a story to be strong, as a statement that reads little of a long period."""

    conn: Connection
    chosen: Selection
    now: datetime
    best: bool
    per_source: int
    latest: list[Place]

    @property
    def _end(self) -> datetime:
        return min(self.now, self.chosen.wanted.until or self.now)

    def _back(self, span: timedelta) -> datetime:
        return max(self._end - span, self.chosen.wanted.since or EARLIEST)

    @property
    def start(self) -> datetime:
        """With decay, nothing older than a week can keep up."""
        return (self.chosen.wanted.since or EARLIEST) if self.best else self._back(WEEK)

    def _in_span(self, column: str, start: datetime, bind: Arguments) -> str:
        return all_of(time_conditions(replace(self.chosen.wanted, since=start), column, bind))

    def _is_chosen(self, bind: Arguments) -> str:
        """As far back as `latest` reaches, it answers without a text being read."""
        asked = all_of(self.chosen.conditions(bind))
        if not self.latest:
            return asked
        column = "s.dated_at" if self.chosen.query.exact else "s.mentioned_at"
        is_reached = [f"{column} > {bind(self.latest[-1].dated_at)}"]
        is_reached += time_conditions(Filter(until=self.chosen.wanted.until), column, bind)
        ids = bind([place.story for place in self.latest])
        return f"CASE WHEN {all_of(is_reached)} THEN s.id = ANY ({ids}::bigint[]) ELSE {asked} END"

    def _passes(self, story_id: str, bind: Arguments, *more: str) -> str:
        """Asked story by story, since a query over all of them can cost far more."""
        conditions = all_of([*more, self._is_chosen(bind)])
        return f"(SELECT {conditions} FROM stories s WHERE s.id = {story_id})"

    async def _ids(self, sql: str, bind: Arguments) -> list[int]:
        return [row[0] for row in await self.conn.fetch(sql, *bind)]

    def _posts(self, start: datetime, which: str, order: str, most: int, bind: Arguments) -> str:
        """The `story_id` of source `o`'s first `most` posts in this order that pass the filter."""
        posted = self._in_span("least(published_at, first_seen_at)", start, bind)
        more = [] if self.best else [self._in_span("s.mentioned_at", start, bind)]
        conditions = all_of([*more, self._is_chosen(bind)])
        # Most entries give their story its id, which saves looking them up.
        return f"""SELECT story_id, row_number() OVER () AS turn FROM (
                SELECT coalesce(
                    (SELECT CASE WHEN {conditions} THEN s.id ELSE 0 END FROM stories s
                     WHERE s.id = entry_id),
                    (SELECT CASE WHEN {conditions} THEN s.id END FROM stories s
                     WHERE s.id = (SELECT story_id FROM entries WHERE id = entry_id))
                ) AS story_id FROM (
                    SELECT entry_id FROM mentions
                    WHERE source_id = o.id AND {which} AND first_seen_at >= {bind(start)}
                      AND {posted}
                    ORDER BY {order} LIMIT {_TRIES * most}
                ) m OFFSET 0
            ) tried WHERE story_id > 0 LIMIT {most}"""

    async def most_points(self) -> list[int]:
        found = []
        for start in {self.start, self.start if self.best else self._back(HALF_AGE)}:
            bind = Arguments()
            posts = self._posts(start, "score > 0", "score DESC", self.per_source, bind)
            found += await self._ids(
                f"""SELECT story_id FROM sources o, LATERAL ({posts}) own
                    ORDER BY turn, story_id LIMIT {ALL + 4 * self.per_source}""",
                bind,
            )
        return found

    async def strongest_among(self, story_ids: list[int]) -> list[int]:
        bind = Arguments([story_ids])
        posted = self._in_span("least(m.published_at, m.first_seen_at)", self.start, bind)
        passes = self._passes("each.id", bind)
        return await self._ids(
            f"""(SELECT id FROM (
                    SELECT array_agg(story_id ORDER BY score DESC) AS ids
                    FROM entries e JOIN mentions m ON m.entry_id = e.id
                    WHERE story_id = ANY ($1::bigint[]) AND score > 0 AND {posted}
                    GROUP BY source_id
                 ) by_source, LATERAL (
                    SELECT id, row_number() OVER () AS turn FROM unnest(ids) each (id)
                    WHERE {passes} LIMIT {self.per_source}
                 ) own ORDER BY turn, id LIMIT {ALL + 4 * self.per_source})
                UNION ALL
                (SELECT id FROM (
                    SELECT id FROM stories WHERE id = ANY ($1) AND sites > 1
                    ORDER BY sites DESC, mentioned_at DESC OFFSET 0
                 ) each WHERE {passes} LIMIT {WIDELY_CARRIED})""",
            bind,
        )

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
                    ORDER BY turn, id DESC LIMIT {ALL // 2}
                ) each WHERE {self._passes("each.id", bind)}""",
            bind,
        )

    async def weighted(self) -> list[int]:
        """The latest of each source that the operator favours."""
        weights, sources = self.chosen.wanted.rules.weights, self.chosen.sources
        bind = Arguments([[id_ for name, id_ in sources.items() if weights.get(name, 1) > 1]])
        order = "first_seen_at DESC, published_at DESC"
        posts = self._posts(self.start, "true", order, PER_SOURCE, bind)
        return await self._ids(
            f"""SELECT story_id FROM unnest($1::integer[]) o (id), LATERAL ({posts}) own
                ORDER BY turn, story_id LIMIT {ALL // 2}""",
            bind,
        )

    async def widest(self) -> list[int]:
        bind = Arguments()
        return await self._ids(
            f"""SELECT id FROM (
                    SELECT id FROM stories
                    WHERE sites > 1 AND {self._in_span("mentioned_at", self.start, bind)}
                    ORDER BY sites DESC, mentioned_at DESC LIMIT {_TRIES * self.per_source}
                ) each WHERE {self._passes("each.id", bind)} LIMIT {WIDELY_CARRIED}""",
            bind,
        )

    async def largest_events(self, among: list[int] | None) -> list[int]:
        """One story of each."""
        bind = Arguments([among])
        in_span = self._in_span("s.mentioned_at", self.start, bind)
        return await self._ids(
            f"""SELECT id FROM (
                    SELECT max(story_id) AS id FROM story_events
                    WHERE $1::bigint[] IS NULL OR story_id = ANY ($1)
                    GROUP BY event_id ORDER BY count(*) DESC, event_id DESC LIMIT {FEW}
                ) each WHERE {self._passes("each.id", bind, in_span)}
                LIMIT {WIDELY_CARRIED // 2}""",
            bind,
        )
