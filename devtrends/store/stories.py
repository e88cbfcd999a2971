"""Writing the `stories` table, with each story's search documents and terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from devtrends.analysis.search.documents import SearchDocument
from devtrends.store.postgres.database import Connection


@dataclass(frozen=True, slots=True)
class StoryDocument:
    story_id: int
    digest: int
    dated_at: datetime
    is_public: bool
    document: SearchDocument


@dataclass(frozen=True, slots=True)
class StoryRow:
    id: int
    title: str
    url: str | None
    dated_at: datetime
    mentioned_at: datetime
    topics: list[str]
    evidence: Mapping[str, Sequence[str]]
    is_public: bool
    source_ids: list[int]
    sites: int
    public_sites: int


@dataclass(frozen=True, slots=True)
class StoryTerms:
    story_id: int
    dated_at: datetime
    mentions: int
    is_public: bool
    publisher: str
    topics: list[str]
    terms: list[str]


def _insert(table: str, row: type[StoryRow | StoryTerms]) -> str:
    """From JSON, since unnest cannot carry arrays. A column that `row` lacks gets its default."""
    columns = ", ".join(field.name for field in fields(row))
    return f"""INSERT INTO {table} ({columns})
               SELECT {columns} FROM jsonb_populate_recordset(NULL::{table}, $1)"""


async def save_stories(conn: Connection, stories: Sequence[StoryRow], gone: Sequence[int]) -> None:
    """An unchanged row is not written."""
    if gone:
        await conn.execute("DELETE FROM stories WHERE id = ANY ($1::bigint[])", gone)
    names = [field.name for field in fields(StoryRow)]
    old, new = (", ".join(table + name for name in names) for table in ("stories.", "excluded."))
    await conn.execute(
        f"""{_insert("stories", StoryRow)} ON CONFLICT (id) DO UPDATE
            SET ({", ".join(names)}) = ({new}) WHERE ({old}) IS DISTINCT FROM ({new})""",
        stories,
    )


async def save_terms(conn: Connection, story_ids: Sequence[int], rows: list[StoryTerms]) -> None:
    """In place of all that these stories had."""
    await conn.execute("DELETE FROM story_terms WHERE story_id = ANY ($1::bigint[])", story_ids)
    await conn.execute(_insert("story_terms", StoryTerms), rows)


async def indexed(conn: Connection, story_ids: Sequence[int]) -> dict[int, dict[int, datetime]]:
    """The digest and date of each document that these stories have."""
    found: defaultdict[int, dict[int, datetime]] = defaultdict(dict)
    for story_id, digest, dated_at in await conn.fetch(
        """SELECT story_id, digest, dated_at FROM search_documents
           WHERE story_id = ANY ($1::bigint[])""",
        story_ids,
    ):
        found[story_id][digest] = dated_at
    return dict(found)


async def add_documents(conn: Connection, documents: Sequence[StoryDocument]) -> None:
    rows = [(d.story_id, d.digest, d.dated_at, d.is_public, *d.document) for d in documents]
    if rows:
        columns = ("story_id", "digest", "dated_at", "is_public", *SearchDocument._fields)
        await conn.copy_records_to_table("search_documents", records=rows, columns=columns)


async def drop_documents(conn: Connection, keys: Sequence[tuple[int, int]]) -> None:
    if keys:
        await conn.execute(
            """DELETE FROM search_documents
               WHERE story_id = ANY ($1::bigint[])
                 AND (story_id, digest) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[]))""",
            *zip(*keys, strict=True),
        )


async def redate_documents(conn: Connection, story_ids: Sequence[int]) -> None:
    if story_ids:
        await conn.execute(
            """UPDATE search_documents d SET dated_at = s.dated_at FROM stories s
               WHERE d.story_id = ANY ($1::bigint[]) AND s.id = d.story_id
                 AND d.dated_at <> s.dated_at""",
            story_ids,
        )


async def text_sizes(
    conn: Connection, story_ids: Sequence[int], cap: int
) -> dict[int, tuple[int, int]]:
    """How many entries each story has, and the bytes of their texts, up to `cap` of each."""
    rows = await conn.fetch(
        """SELECT story_id, count(*),
                  sum(least(coalesce(octet_length(e.page_text), octet_length(m.text), 0), $2))
           FROM entries e LEFT JOIN mentions m ON m.id = e.text_mention_id
           WHERE story_id = ANY ($1::bigint[]) GROUP BY story_id""",
        story_ids,
        cap,
    )
    return {story_id: (count, size) for story_id, count, size in rows}
