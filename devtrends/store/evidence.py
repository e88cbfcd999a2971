"""Which story each entry is in and why, with the corrections and boilerplate that overrule it."""

from collections.abc import Collection, Sequence

from devtrends.analysis.duplicates.clues import Clues
from devtrends.analysis.duplicates.grouping import Placement
from devtrends.analysis.duplicates.groups import JoinKind, Reason
from devtrends.store.postgres.database import Connection, Row

BOILERPLATE_ERROR = "the page gave a text that other articles have too, such as a cookie notice"
_MAX_SITE = 260  # longer than any real host, and short enough for an index


async def members(conn: Connection, entry_id: int) -> list[Row]:
    """The entries of this entry's story, the original first."""
    return await conn.fetch(
        """SELECT id, story_id, is_duplicate, title, url FROM entries
           WHERE story_id = (SELECT story_id FROM entries WHERE id = $1)
           ORDER BY is_duplicate, id""",
        entry_id,
    )


async def related(conn: Connection, ids: Collection[int], story_ids: Collection[int]) -> set[int]:
    """The members of these stories, and the entries whose texts resemble those of `ids`."""
    found = await conn.fetchval(
        """SELECT ARRAY(
               SELECT unnest(ARRAY(SELECT id FROM entries WHERE story_id = story))
               FROM unnest($2::bigint[]) story
               UNION ALL
               SELECT unnest(ARRAY(SELECT longer_id FROM resemblances WHERE shorter_id = id)
                          || ARRAY(SELECT shorter_id FROM resemblances WHERE longer_id = id))
               FROM unnest($1::bigint[]) id
           )""",
        list(ids),
        list(story_ids),
    )
    return set(found)


async def story_mates(conn: Connection, ids: Collection[int], most: int = 2**30) -> set[int]:
    """All entries of these entries' stories, leaving out stories of more than `most`."""
    rows = await conn.fetch(
        """SELECT ARRAY(SELECT id FROM entries WHERE story_id = story LIMIT $2 + 1)
           FROM (SELECT DISTINCT story_id AS story FROM entries WHERE id = ANY($1)) s""",
        list(ids),
        most,
    )
    return {entry_id for (story,) in rows if len(story) <= most for entry_id in story}


async def current(conn: Connection, ids: Collection[int]) -> dict[int, tuple[int, Reason]]:
    """Each duplicate's other entry and reason."""
    rows = await conn.fetch("SELECT * FROM evidence WHERE entry_id = ANY($1)", list(ids))
    return {r["entry_id"]: (r["other_id"], Reason(JoinKind(r["kind"]), r["detail"])) for r in rows}


async def place(conn: Connection, placements: Sequence[Placement]) -> None:
    await conn.execute(
        """WITH given AS (
               SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[],
                                    $4::text[], $5::text[])
                   AS given (id, story_id, other_id, kind, detail)
           ), moved AS (
               UPDATE entries e SET story_id = g.story_id, is_duplicate = g.other_id IS NOT NULL
               FROM given g WHERE e.id = g.id AND e.id = ANY($1)
                 AND (e.story_id, e.is_duplicate) <> (g.story_id, g.other_id IS NOT NULL)
           ), originals AS (
               DELETE FROM evidence
               WHERE entry_id = ANY(ARRAY(SELECT id FROM given WHERE other_id IS NULL))
           )
           INSERT INTO evidence SELECT id, other_id, kind, detail FROM given WHERE kind IS NOT NULL
           ON CONFLICT (entry_id) DO UPDATE
           SET other_id = excluded.other_id, kind = excluded.kind, detail = excluded.detail""",
        [p.entry_id for p in placements],
        [p.story_id for p in placements],
        [p.other_id for p in placements],
        [p.reason and p.reason.kind for p in placements],
        [p.reason and p.reason.detail for p in placements],
    )


async def splits(conn: Connection, ids: Collection[int]) -> list[tuple[int, int]]:
    """Those between these entries."""
    rows = await conn.fetch("SELECT * FROM splits WHERE entry_id = ANY($1)", list(ids))
    return [(row["entry_id"], row["other_id"]) for row in rows if row["other_id"] in ids]


async def add_splits(conn: Connection, entry_id: int, other_ids: Sequence[int]) -> None:
    await conn.execute(
        "INSERT INTO splits SELECT $1, unnest($2::bigint[]) ON CONFLICT DO NOTHING",
        entry_id,
        other_ids,
    )


async def merges(conn: Connection, ids: Collection[int]) -> list[tuple[int, int]]:
    """Those between these entries."""
    rows = await conn.fetch("SELECT * FROM merges WHERE entry_id = ANY($1)", list(ids))
    return [(row["entry_id"], row["other_id"]) for row in rows if row["other_id"] in ids]


async def add_merge(conn: Connection, one: int, other: int, members: Collection[int]) -> None:
    """It overrules earlier splits among the `members` of the two stories."""
    await conn.execute(
        """WITH undone AS (DELETE FROM splits WHERE entry_id = ANY($3) AND other_id = ANY($3))
           INSERT INTO merges VALUES ($1, $2) ON CONFLICT DO NOTHING""",
        one,
        other,
        list(members),
    )


async def pass_on_merges(conn: Connection, entry_id: int, heir: int) -> None:
    """Whatever was merged with an entry that leaves its story is now merged with one that stays."""
    await conn.execute(
        """WITH old AS (
               DELETE FROM merges WHERE entry_id = $1 OR other_id = $1
               RETURNING CASE entry_id WHEN $1 THEN other_id ELSE entry_id END AS partner)
           INSERT INTO merges SELECT $2, partner FROM old WHERE partner <> $2
           ON CONFLICT DO NOTHING""",
        entry_id,
        heir,
    )


async def add_boilerplate(conn: Connection, found: Sequence[tuple[str, Clues]]) -> None:
    await conn.execute(
        """INSERT INTO boilerplate SELECT * FROM unnest($1::bytea[], $2::text[])
           ON CONFLICT DO NOTHING""",
        [entry.text.hash for _, entry in found],
        [site[:_MAX_SITE] for site, _ in found],
    )


async def fail_boilerplate_pages(conn: Connection, entries: Sequence[Clues]) -> list[int]:
    """Of these entries, those whose page text is known boilerplate lose it, and are returned."""
    rows = await conn.fetch(
        """UPDATE entries SET extraction_status = 'failed', extraction_error = $4,
                              page_text = NULL, canonical_url = NULL, page_due_at = NULL
           WHERE id = ANY(ARRAY(
               SELECT id FROM unnest($1::bigint[], $2::bytea[], $3::text[])
                   AS given (id, hash, site)
               WHERE EXISTS (
                   SELECT FROM boilerplate b WHERE text_hash = hash AND b.site IN ('', given.site)
               )
           ))
           RETURNING id""",
        [entry.id for entry in entries],
        [entry.text.hash for entry in entries],
        [entry.site[:_MAX_SITE] for entry in entries],
        BOILERPLATE_ERROR,
    )
    return [row["id"] for row in rows]


async def mark_stale(conn: Connection, story_ids: Collection[int]) -> None:
    """Queue these stories' entries for dedup and classification."""
    await conn.execute(
        """INSERT INTO stale_entries SELECT id FROM entries WHERE story_id = ANY($1)
           ON CONFLICT DO NOTHING""",
        list(story_ids),
    )
