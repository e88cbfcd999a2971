"""The stories that a filter selects, as SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import (
    EARLIEST,
    LATEST,
    Arguments,
    Filter,
    all_of,
    named_source,
    source_ids,
    time_conditions,
)
from devtrends.store.queries.matching import Translator

_RECENT = timedelta(days=14)


@dataclass(frozen=True, slots=True)
class Selection:
    """A filter whose names have been looked up."""

    wanted: Filter
    query: Query
    sources: Mapping[str, int]  # all that the reader may know of
    source_ids: Sequence[int]  # those that the filter names
    recent: datetime  # from here on, most of what it selects is dated

    @property
    def mute(self) -> Condition:
        mutes = () if self.wanted.muted else self.wanted.rules.mutes.values()
        return join(AnyOf, (query.condition for query in mutes))

    def translator(
        self, bind: Arguments, since: datetime | None = None, until: datetime | None = None
    ) -> Translator:
        return Translator(bind, self.wanted.rules, self.sources, self.wanted.public, since, until)

    def conditions(self, bind: Arguments) -> list[str]:
        """SQL on `stories s` for all of the filter but time."""
        asked = self.translator(bind).sql(self.query.condition)
        return [*self.options(bind), asked, *self.unmuted(bind)]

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

    def unmuted(self, bind: Arguments) -> list[str]:
        """A list is mostly of recent stories, so the muted among those may be listed at once."""
        if self.mute == NOTHING:
            return []
        since, until, shown = self.recent, self.wanted.until or LATEST, negate(self.mute)
        return [
            f"""CASE WHEN s.dated_at >= {bind(since)} AND s.dated_at < {bind(until)}
                THEN {self.translator(bind, since, until).sql(shown)}
                ELSE {replace(self.translator(bind), one_by_one=True).sql(shown)} END"""
        ]

    def first(self, bind: Arguments, column: str, order: str, limit: int, *more: str) -> str:
        """A SELECT of the `column` of time, and the `id`, of the first stories in this order.

        Mutes may read a story's text, so they are asked after the sort, of no more than need be.
        """
        asked = self.translator(bind).sql(self.query.condition)
        conditions = [*self.options(bind), asked, *time_conditions(self.wanted, column, bind)]
        return f"""SELECT {column}, id FROM (
                       SELECT dated_at, mentioned_at, id, url, topics, source_ids FROM stories s
                       WHERE {all_of([*conditions, *more])} ORDER BY {order} OFFSET 0
                   ) s WHERE {all_of(self.unmuted(bind))} LIMIT {bind(limit)}"""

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
    recent = wanted.since or wanted.mentioned_since
    if wanted.rules.mutes:
        recent = await conn.fetchval(
            "SELECT greatest(max(dated_at) - $2::interval, $3) FROM stories WHERE dated_at < $1",
            wanted.until or LATEST,
            _RECENT,
            recent,
        )
    return Selection(wanted, query, sources, ids, recent or EARLIEST)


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
