"""The stories of a period that could reach the top of a list. Only these are scored."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from math import ceil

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
_TRIES = 40  # the most stories that are tried against the filter, for each that is wanted
_NARROW = 10  # a filter that passes less than one story in so many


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
    picker = _Picker(conn, chosen, now, best, per_source)
    # A story of a past period may have been mentioned since, and is then not among its latest.
    is_past = best and chosen.wanted.until is not None
    if is_cut and not best and not chosen.query.exact and latest[-1].dated_at < picker.start:
        ids += [place.story for place in latest if place.dated_at >= picker.start]
    elif is_cut or is_past:
        few = None if is_cut else list(ids)
        ways = [picker.each_source(), picker.weighted()]
        if is_cut and best and (few := await _if_few(conn, chosen)):
            ways += picker.strongest_among(few)
        tries = await _tries(conn, chosen, latest) if few is None else 1
        if few is None or is_past:
            ways += [*picker.most_points(), picker.widest()]
        if by_event and best:
            ways.append(picker.largest_events(few, tries))
        ids += await picker.pick(ways, tries)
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
    rows = await chosen.first(conn, Arguments(), "s.mentioned_at", "mentioned_at DESC, id", most)
    return [Place(*row) for row in rows], None


async def _tries(conn: Connection, chosen: Selection, latest: Sequence[Place]) -> float:
    """How many stories there are for each that passes, going by the latest."""
    column = "dated_at" if chosen.query.exact else "mentioned_at"
    count: int = await conn.fetchval(
        f"SELECT count(*) FROM (SELECT FROM stories WHERE {column} BETWEEN $1 AND $2 LIMIT $3) s",
        latest[-1].dated_at,
        latest[0].dated_at,
        _TRIES * len(latest),
    )
    return count / len(latest)


async def _if_few(conn: Connection, chosen: Selection) -> list[int] | None:
    """All that pass the filter, mutes aside: those are asked later, of the ones that are picked."""
    if chosen.query.exact:
        return None
    bind = Arguments([FEW])
    conditions = chosen.conditions(bind) + time_conditions(chosen.wanted, "s.mentioned_at", bind)
    rows = await conn.fetch(f"SELECT id FROM stories s WHERE {all_of(conditions)} LIMIT $1", *bind)
    return [row["id"] for row in rows] if len(rows) < FEW else None


@dataclass
class _Queue:
    """Entries or stories, the most promising first, of which the first few that pass are wanted."""

    ids: Sequence[int]
    wanted: int
    is_cut: bool  # more could be read
    tried: int = 0
    found: list[int] = field(default_factory=list)  # stories

    def take(self, tries: float) -> Sequence[int]:
        """The next to try. It counts on one of `tries` passing, until it knows better."""
        start, missing = self.tried, self.wanted - len(self.found)
        if missing > 0:
            tries = (start + tries) / (len(self.found) + 1)
            self.tried += max(ceil(tries * (1.25 * missing + 5)), start)
        return self.ids[start : self.tried]


@dataclass(frozen=True)
class _Way:
    """One way for a story to be strong. Its queues take turns to fill its places."""

    sql: str  # a SELECT of one array of ids a queue
    bind: Arguments
    each: int  # stories that are wanted of each queue
    places: int
    longest: int | None = None  # if set, the last parameter limits each queue: to this at most

    async def queues(self, conn: Connection, tries: float) -> list[_Queue]:
        length = self.longest and min(ceil(2 * tries * self.each), self.longest)
        rows = await conn.fetch(self.sql, *self.bind, *([length] if length else []))
        return [
            _Queue(ids, self.each, is_cut=len(ids) == length != self.longest) for (ids,) in rows
        ]

    def stories(self, queues: Sequence[_Queue]) -> list[int]:
        turns = (each for queue in queues for each in enumerate(queue.found[: self.each]))
        return [story for _, story in sorted(turns)[: self.places]]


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
    def start(self) -> datetime:
        """With decay, nothing older than a week can keep up."""
        return (self.chosen.wanted.since or EARLIEST) if self.best else self._back(WEEK)

    def _in_span(self, column: str, start: datetime, bind: Arguments) -> str:
        return all_of(time_conditions(replace(self.chosen.wanted, since=start), column, bind))

    async def pick(self, ways: Sequence[_Way], tries: float) -> list[int]:
        """The filter is asked about all queues at once, since that costs little more than one.

        They are read as far as `tries` suggests, and whole only if that was too little.
        """
        read = [(way, await way.queues(self.conn, tries)) for way in ways]
        queues = [queue for _, own in read for queue in own]
        while taken := [(queue, ids) for queue in queues if (ids := queue.take(tries))]:
            story_of = await self._passing({each for _, ids in taken for each in ids})
            for queue, ids in taken:
                queue.found += (story_of[each] for each in ids if each in story_of)
        short = [way for way, own in read if any(q.is_cut and len(q.found) < q.wanted for q in own)]
        found = [story for way, own in read if way not in short for story in way.stories(own)]
        return found + (await self.pick(short, _TRIES * tries) if short else [])

    async def _passing(self, entry_ids: Collection[int]) -> dict[int, int]:
        """The story of each of these entries, if it passes."""
        # The inner SELECT spares the planner an estimate for each id.
        rows = await self.conn.fetch(
            """SELECT id, story_id FROM entries
               WHERE id = ANY ((SELECT $1::bigint[])::bigint[]) AND id <> story_id""",
            sorted(entry_ids),
        )
        story_of = {each: each for each in entry_ids} | {entry: story for entry, story in rows}
        span = Filter(since=self.start, until=None if self.best else self.chosen.wanted.until)
        passing = await self.chosen.passing(self.conn, set(story_of.values()), span)
        shown = await self.chosen.unmuted(self.conn, passing)
        return {entry: story for entry, story in story_of.items() if story in shown}

    def _posts(self, start: datetime, which: str, order: str, bind: Arguments) -> str:
        """An array of the entries of source `o`, in this order."""
        posted = self._in_span("least(published_at, first_seen_at)", start, bind)
        return f"""ARRAY(
            SELECT entry_id FROM mentions
            WHERE source_id = o.id AND {which} AND first_seen_at >= {bind(start)} AND {posted}
            ORDER BY {order} LIMIT {bind.next})"""

    def most_points(self) -> Iterator[_Way]:
        most = self.per_source
        for start in {self.start, self.start if self.best else self._back(HALF_AGE)}:
            bind = Arguments()
            posts = self._posts(start, "score > 0", "score DESC, first_seen_at", bind)
            yield _Way(f"SELECT {posts} FROM sources o", bind, most, ALL + 4 * most, _TRIES * most)

    def strongest_among(self, story_ids: list[int]) -> Iterator[_Way]:
        sql = """SELECT ARRAY(SELECT id FROM stories WHERE id = ANY ($1) AND sites > 1
                              ORDER BY sites DESC, mentioned_at DESC)"""
        yield _Way(sql, Arguments([story_ids]), WIDELY_CARRIED, WIDELY_CARRIED)
        bind = Arguments([story_ids])
        posted = self._in_span("least(m.published_at, m.first_seen_at)", self.start, bind)
        sql = f"""SELECT array_agg(story_id ORDER BY score DESC)
                  FROM entries e JOIN mentions m ON m.entry_id = e.id
                  WHERE story_id = ANY ($1::bigint[]) AND score > 0 AND {posted}
                  GROUP BY source_id"""
        yield _Way(sql, bind, self.per_source, ALL + 4 * self.per_source)

    def each_source(self) -> _Way:
        """So that a flood from one source displaces no other."""
        bind = Arguments()
        recent = self._in_span("mentioned_at", self._back(WEEK), bind)
        options = all_of(self.chosen.options(bind))  # IS TRUE keeps their index out of the loop
        sql = f"""SELECT ARRAY(
            SELECT own.id FROM sources o, unnest(ARRAY(
                SELECT id FROM stories s
                WHERE source_ids[1] = o.id AND {recent} AND ({options}) IS TRUE
                ORDER BY mentioned_at DESC, id LIMIT {PER_SOURCE}
            )) WITH ORDINALITY AS own (id, turn)
            ORDER BY turn, own.id DESC LIMIT {ALL // 2})"""
        return _Way(sql, bind, ALL // 2, ALL // 2)

    def weighted(self) -> _Way:
        """The latest of each source that the operator favours."""
        weights, sources = self.chosen.wanted.rules.weights, self.chosen.sources
        bind = Arguments([[id_ for name, id_ in sources.items() if weights.get(name, 1) > 1]])
        posts = self._posts(self.start, "true", "first_seen_at DESC, published_at DESC", bind)
        sql = f"SELECT {posts} FROM unnest($1::integer[]) o (id)"
        return _Way(sql, bind, PER_SOURCE, ALL // 2, _TRIES * PER_SOURCE)

    def widest(self) -> _Way:
        bind = Arguments()
        sql = f"""SELECT ARRAY(
            SELECT id FROM stories
            WHERE sites > 1 AND {self._in_span("mentioned_at", self.start, bind)}
            ORDER BY sites DESC, mentioned_at DESC LIMIT {bind.next})"""
        return _Way(sql, bind, WIDELY_CARRIED, WIDELY_CARRIED, _TRIES * self.per_source)

    def largest_events(self, among: list[int] | None, tries: float) -> _Way:
        """One story of each."""
        bind, wanted = Arguments([among]), self.chosen.wanted
        # A narrow filter turns most of them down without a look at the story.
        span = Filter(until=wanted.until) if tries > _NARROW else wanted
        in_span = time_conditions(span, "mentioned_at", bind)
        is_tried = f"(SELECT {all_of(in_span)} FROM stories WHERE id = each.id)"
        sql = f"""SELECT ARRAY(
            SELECT id FROM (
                SELECT max(story_id) AS id FROM (
                    SELECT event_id, story_id FROM story_events
                    WHERE $1::bigint[] IS NULL OR story_id = ANY ($1)
                    ORDER BY event_id DESC -- by the index, which is twice as fast as by a hash
                ) e GROUP BY event_id ORDER BY count(*) DESC, event_id DESC LIMIT {FEW}
            ) each WHERE {is_tried if in_span else "true"} LIMIT {bind.next})"""
        return _Way(sql, bind, WIDELY_CARRIED // 2, WIDELY_CARRIED // 2, FEW)
