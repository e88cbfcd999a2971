"""Turns normalized items into mentions and entries: the URL dedup stage.

First tries and replays both come through here, and a second delivery changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import xxhash

from devtrends.analysis.events.sketch import link_hashes
from devtrends.model import Extent
from devtrends.pipeline.ingest import backlog
from devtrends.pipeline.ingest.plan import Draft, MentionCounts, PayloadItems, Plan
from devtrends.pipeline.tasks import runs
from devtrends.pipeline.worker import Worker
from devtrends.store import entries, feed_ids, mentions, told
from devtrends.store.mentions import MentionVersion
from devtrends.store.postgres.database import Connection, Row
from devtrends.text.teasers import is_whole
from devtrends.text.urls import url_hash

# They bound the memory of one statement, and the time for which it holds the loop.
_WRITE_BATCH, _WRITE_BYTES = 200, 2_000_000
_PORTION = 5_000


class NotCleaned(Exception):
    """An item that seemed unchanged must be written after all."""


async def ingest(
    conn: Connection, worker: Worker, documents: Sequence[PayloadItems]
) -> MentionCounts:
    """Call it inside `Database.write`."""
    counts = MentionCounts()
    for portion in _portions(documents):
        found = await _ingest(conn, worker, portion)
        counts.new += found.new
        counts.edited += found.edited
    return counts


def _portions(documents: Sequence[PayloadItems]) -> Iterator[Sequence[PayloadItems]]:
    """Planning takes kilobytes an item. A site's list repeats no key, so it can go piecemeal."""
    if all(len(d.items) <= _PORTION or not d.has_backlog for d in documents):
        yield documents
        return
    for document in documents:
        size = _PORTION if document.has_backlog else max(1, len(document.items))
        for start in range(0, len(document.items), size):
            yield [replace(document, items=document.items[start : start + size], start=start)]


async def _ingest(
    conn: Connection, worker: Worker, documents: Sequence[PayloadItems]
) -> MentionCounts:
    keys = {(d.source_id, key) for d in documents for item in d.items for key in item.keys}
    plan = Plan(await mentions.look_up_keys(conn, keys) if keys else [])
    documents = await worker.run(plan.unsettled, documents) if keys else []
    del keys  # three for each item
    if not documents:
        return plan.changes

    stored = await mentions.load_mentions(conn, plan.known_ids, plan.links)
    if plan.unnamed:
        plan.earlier = await mentions.earlier_mentions(conn, plan.unnamed)
        stored += await mentions.load_mentions(conn, [m.id for m in plan.earlier], ())
    listing = {d.source_id for d in documents if d.has_backlog}
    unpolled = await mentions.sources_without_a_past(conn, listing) if listing else set()
    await worker.run(plan.decide, documents, stored, unpolled)
    plan.number(await mentions.new_mention_ids(conn, plan.new_count) if plan.new_count else [])

    touched = set(await mentions.backdate_mentions(conn, plan.backdated) if plan.backdated else ())
    for batch in runs(plan.drafts.values(), lambda d: len(d.item.text), _WRITE_BATCH, _WRITE_BYTES):
        touched |= await _write(conn, batch, await worker.run(_versions, batch))
    if plan.new_keys:
        await mentions.write_keys(conn, plan.new_keys)
    if touched:
        await entries.refresh_entries(conn, touched)
    return plan.changes


def _versions(drafts: Sequence[Draft]) -> list[MentionVersion]:
    return [_version(draft) for draft in drafts]


def _version(draft: Draft) -> MentionVersion:
    document, item, stored = draft.document, draft.item, draft.stored
    if (mention := item.cleaned) is None:
        raise NotCleaned
    if stored and stored["url"] == mention.url and not draft.shares_link:
        entry_hash, is_keyed_by_url = stored["entry_hash"], stored["is_keyed_by_url"]
    elif mention.url and not draft.shares_link:
        entry_hash, is_keyed_by_url = url_hash(mention.url), True
    else:
        entry_hash = xxhash.xxh128_digest(b"%d:%d" % (document.source_id, draft.id))
        is_keyed_by_url = False

    # What somebody wrote about a link is not the article behind it, however long.
    is_own_text = mention.extent is Extent.WHOLE or not mention.is_share
    whole = is_own_text and bool(item.text) and is_whole(item.text.decode(), mention.extent)
    if draft.shares_page or (mention.url and not is_keyed_by_url):
        pages = "shared"
    elif not mention.may_fetch:
        pages = "unsafe"
    elif mention.extent is Extent.WHOLE and document.pages != "never":
        pages, whole = "auto", True
    else:
        pages = backlog.UNFETCHED if draft.is_unfetched else document.pages
    return MentionVersion(
        id=draft.id,
        source_id=document.source_id,
        entry_hash=entry_hash,
        is_keyed_by_url=is_keyed_by_url,
        fetch_id=document.fetch.id,
        first_seen_at=draft.first_seen_at,
        updated_at=document.fetch.fetched_at,
        item_hash=item.item_hash,
        content_hash=item.content_hash,
        link_hash=item.link_hash,
        mention=mention,
        text=item.text,
        is_whole=whole,
        pages=pages,
        is_backlog=draft.is_backlog,
        links=link_hashes(mention.links, mention.url),
    )


async def _write(
    conn: Connection, drafts: Sequence[Draft], versions: list[MentionVersion]
) -> set[int]:
    """Returns the entries that must be derived again; a new score alone is no reason."""
    pairs = [(draft.stored, version) for draft, version in zip(drafts, versions, strict=True)]
    if moves := [
        (stored["entry_id"], version.entry_hash, version.is_keyed_by_url)
        for stored, version in pairs
        if stored and stored["entry_hash"] != version.entry_hash
    ]:
        await entries.rekey_entries(conn, moves)
    entry_ids = await entries.ensure_entries(
        conn, {v.entry_hash: (v.is_keyed_by_url, v.first_seen_at) for v in versions}
    )
    if moves:
        await feed_ids.follow_mentions(conn, {entry_ids[new]: old for old, new, _ in moves})
    await mentions.write_mentions(conn, versions, entry_ids, are_new=all(d.is_new for d in drafts))
    touched = {entry_id for entry_id, _, _ in moves}
    touched.update(entry_ids[v.entry_hash] for stored, v in pairs if _matters(stored, v))
    if rescored := {entry_ids[v.entry_hash] for v in versions if v.mention.score} - touched:
        await told.queue_for_watches(conn, rescored)
    return touched


def _matters(stored: Row | None, version: MentionVersion) -> bool:
    if stored is None or tuple(stored["tags"]) != version.mention.tags:
        return True
    of_version = ("entry_hash", "content_hash", "pages", "is_whole")
    of_mention = ("url", "title", "published_at", "canonical_url", "is_share")
    return any(stored[name] != getattr(version, name) for name in of_version) or any(
        stored[name] != getattr(version.mention, name) for name in of_mention
    )
