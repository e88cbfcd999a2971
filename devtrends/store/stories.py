"""Writing the `stories` table and its search documents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from devtrends.analysis.search.documents import SearchDocument
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import Item


@dataclass(frozen=True, slots=True)
class StoryDocument:
    story_id: int
    digest: int
    dated_at: datetime
    is_public: bool
    document: SearchDocument


async def save_stories(conn: Connection, stories: Sequence[Item], gone: Sequence[int]) -> None:
    """Each story is a dict of the table's columns. An unchanged row is not written."""
    if gone:
        await conn.execute("DELETE FROM stories WHERE id = ANY ($1::bigint[])", gone)
    # As JSON, because unnest cannot carry a row's own arrays.
    await conn.execute(
        """INSERT INTO stories AS s
           SELECT * FROM jsonb_populate_recordset(NULL::stories, $1)
           ON CONFLICT (id) DO UPDATE SET
               title = excluded.title, url = excluded.url, dated_at = excluded.dated_at,
               mentioned_at = excluded.mentioned_at, topics = excluded.topics,
               evidence = excluded.evidence, is_public = excluded.is_public,
               source_ids = excluded.source_ids, sites = excluded.sites,
               public_sites = excluded.public_sites
           WHERE s IS DISTINCT FROM excluded""",
        stories,
    )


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
