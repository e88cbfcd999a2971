"""The stories that a filter selects, as SQL."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from devtrends.analysis.search.conditions import (
    NOTHING,
    AllOf,
    AnyOf,
    Condition,
    Named,
    join,
    negate,
)
from devtrends.analysis.search.query import Query, parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.store.postgres.database import Connection, Row
from devtrends.store.queries.filters import (
    Arguments,
    Filter,
    all_of,
    named_source,
    source_ids,
    time_conditions,
)
from devtrends.store.queries.matching import Translator

_MOST_AT_ONCE = 20_000  # stories that mutes are asked about, in search of some that they leave


@dataclass(frozen=True, slots=True)
class Selection:
    """A filter whose names have been looked up."""

    wanted: Filter
    query: Query
    sources: Mapping[str, int]  # all that the reader may know of
    source_ids: Sequence[int]  # those that the filter names
    _is_muted: dict[int, bool] = field(default_factory=dict, init=False)  # as asked so far

    @property
    def mute(self) -> Condition:
        mutes = () if self.wanted.muted else self.wanted.rules.mutes.values()
        return join(AnyOf, (query.condition for query in mutes))

    def translator(
        self, bind: Arguments, since: datetime | None = None, until: datetime | None = None
    ) -> Translator:
        return Translator(bind, self.wanted.rules, self.sources, self.wanted.public, since, until)

    def conditions(self, bind: Arguments) -> list[str]:
        """SQL on `stories s` for all of the filter but time and mutes."""
        return [*self.options(bind), self.translator(bind).sql(self.query.condition)]

    def options(self, bind: Arguments) -> list[str]:
        """SQL on `stories s` for all but time, the query and mutes."""
        wanted = self.wanted
        found = ["s.is_public"] if wanted.public else []
        if topics := [name for topic in wanted.topics for name in wanted.rules.topic_names(topic)]:
            found.append(f"s.topics && {bind(topics)}::text[]")
        if wanted.term:
            terms = "(SELECT terms FROM story_terms WHERE story_id = s.id)"
            found.append(f"{bind(wanted.term)} = ANY ({terms}::text[])")
        if self.source_ids:
            found.append(f"s.source_ids && {bind(self.source_ids)}::integer[]")
        if wanted.mentioned_since:
            found.append(f"s.mentioned_at >= {bind(wanted.mentioned_since)}")
        if wanted.min_sources > 1:
            column = "s.public_sites" if wanted.public else "s.sites"
            found.append(f"{column} >= {bind(wanted.min_sources)}")
        return found

    async def passing(self, conn: Connection, ids: Collection[int], span: Filter) -> set[int]:
        """Those of these stories that pass the filter, mutes aside, and were last mentioned in
        `span`. Asked about many stories at once, the indexes answer without a text being read.
        """
        if not ids:
            return set()
        bind, asked = Arguments([sorted(ids)]), "$1::bigint[]"
        if self.wanted.search is not None:
            matches = replace(self.translator(bind), ids="$1").stories(self.query.condition)
            asked = f"ARRAY(SELECT id FROM ({matches}) each)"
        # IS TRUE keeps the planner from reading the whole span.
        in_span = f"({all_of(time_conditions(span, 's.mentioned_at', bind))}) IS TRUE"
        conditions = all_of([f"id = ANY ({asked})", *self.options(bind), in_span])
        rows = await conn.fetch(f"SELECT id FROM stories s WHERE {conditions}", *bind)
        return {row["id"] for row in rows}

    async def unmuted(self, conn: Connection, ids: Collection[int]) -> set[int]:
        if self.mute != NOTHING and (unknown := sorted({*ids}.difference(self._is_muted))):
            bind = Arguments([unknown])
            is_shown = replace(self.translator(bind), ids="$1").sql(negate(self.mute))
            sql = (
                f"SELECT id FROM stories s WHERE id = ANY ($1::bigint[]) AND ({is_shown}) IS FALSE"
            )
            muted = {row["id"] for row in await conn.fetch(sql, *bind)}
            self._is_muted.update({story: story in muted for story in unknown})
        return {story for story in ids if not self._is_muted.get(story)}

    async def first_unmuted(
        self, conn: Connection, sql: str, bind: Arguments, limit: int
    ) -> list[Row]:
        """Of the rows of a SELECT with an `id` and a total order, but no LIMIT."""
        found: list[Row] = []
        start, count = 0, limit if self.mute == NOTHING else limit + limit // 8 + 4
        while len(found) < limit:
            rows = await conn.fetch(
                f"{sql} OFFSET ${len(bind) + 1} LIMIT ${len(bind) + 2}", *bind, start, count
            )
            shown = await self.unmuted(conn, [row["id"] for row in rows])
            found += (row for row in rows if row["id"] in shown)
            if len(rows) < count:
                break
            start, count = start + count, min(4 * count, _MOST_AT_ONCE)
        return found[:limit]

    async def first(
        self, conn: Connection, bind: Arguments, column: str, order: str, limit: int, *more: str
    ) -> list[Row]:
        """The `column` of time, and the `id`, of the first stories in this order."""
        conditions = [*self.conditions(bind), *time_conditions(self.wanted, column, bind), *more]
        sql = f"SELECT {column}, id FROM stories s WHERE {all_of(conditions)} ORDER BY {order}"
        return await self.first_unmuted(conn, sql, bind, limit)

    def hidden(self, bind: Arguments, since: datetime, until: datetime) -> str:
        """A SELECT of the `id` and `dated_at` of each story of a span that is muted or private."""
        muted = self.translator(bind, since, until).stories(self.mute)
        if not self.wanted.public:
            return muted
        return f"""{muted} UNION SELECT id, dated_at FROM stories
                   WHERE NOT is_public AND dated_at >= {bind(since)} AND dated_at < {bind(until)}"""


async def select(conn: Connection, wanted: Filter) -> Selection:
    sources = await source_ids(conn, public=wanted.public)
    names = [] if wanted.source is None else [wanted.source]
    if names and names[0].lower() not in map(str.lower, sources):  # a name may hold a comma
        names = [name.strip() for name in names[0].split(",")]
    query = Query(AllOf(())) if wanted.search is None else parse_query(wanted.search)
    ids = [named_source(name, sources) for name in names]
    return Selection(wanted, query, sources, ids)


async def hidden_ids(
    conn: Connection, since: datetime, until: datetime, rules: Rules | None, *, public: bool
) -> list[int]:
    """The stories dated from `since` up to and including `until` that this reader is not shown."""
    chosen, bind = await select(conn, Filter(rules=rules or Rules(), public=public)), Arguments()
    sql = chosen.hidden(bind, since, until + timedelta(microseconds=1))
    return [row["id"] for row in await conn.fetch(sql, *bind)]


async def hints(conn: Connection, wanted: Filter) -> list[str]:
    """What in a filter was probably not meant, such as an unknown topic."""
    sources = set(await source_ids(conn, public=wanted.public))
    if not wanted.public:  # a group is known before its sources have been polled
        sources.update(*wanted.rules.groups.values())
    found = [wanted.rules.unknown(Named("topic", topic), sources) for topic in wanted.topics]
    if wanted.search is not None:
        found += wanted.rules.faults(parse_query(wanted.search), sources)
    return [f"{hint[0].upper()}{hint[1:]}{'.' * (hint[-1] != '?')}" for hint in found if hint]
