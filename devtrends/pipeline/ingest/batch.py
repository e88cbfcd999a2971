"""Reads a batch of stored payloads and commits what they hold: first tries and replays alike."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from devtrends import heap
from devtrends.model import ExtractionStatus, Failure, Normalized, Outcome, Snapshot
from devtrends.pipeline.ingest import backlog
from devtrends.pipeline.ingest.identity import Item
from devtrends.pipeline.ingest.mentions import NotCleaned, ingest
from devtrends.pipeline.ingest.normalizer import ParseResult, normalize
from devtrends.pipeline.ingest.plan import PayloadItems
from devtrends.pipeline.roster import ConfiguredSource
from devtrends.pipeline.runtime import Runtime
from devtrends.sources.past import PastWanted
from devtrends.sources.verdict import Part, verdict
from devtrends.store import article_pages, entries, fetches, mentions
from devtrends.store.fetches import Fetch, ReadMark
from devtrends.store.mentions import SourceKey
from devtrends.store.postgres.database import Connection
from devtrends.store.snapshots import Collapse, write_snapshots
from devtrends.text.storable import filed_mention, storable_snapshot

_LARGE = 4_000_000  # bytes of a reply

Job = tuple[Fetch, ConfiguredSource | None]  # a page has no source


@dataclass(slots=True)
class ParsedBatch:
    """A batch of payloads, read but not yet written."""

    results: dict[int, ParseResult] = field(default_factory=dict)  # by fetch id
    documents: list[PayloadItems] = field(default_factory=list)
    snapshots: list[tuple[Fetch, Snapshot]] = field(default_factory=list)
    # What writing did, beside the results' own counts.
    snapshots_changed: int = 0
    pages_changed: int = 0
    collapses: list[Collapse] = field(default_factory=list)

    def update(self, again: "ParsedBatch") -> None:
        """Take a second reading of some feeds in place of the first."""
        self.results |= again.results
        others = [d for d in self.documents if d.fetch.id not in again.results]
        self.documents = sorted([*others, *again.documents], key=lambda d: d.fetch.id)


def parse(runtime: Runtime, batch: Sequence[Job]) -> ParsedBatch:
    """Runs on the worker thread."""
    parsed = ParsedBatch()
    for fetch, configured in batch:
        if configured is None:
            parsed.results[fetch.id] = _extract(runtime, fetch)
            continue
        parsed.results[fetch.id], found = normalize(runtime, configured, fetch)
        if document := _item_list(fetch, configured, found):
            parsed.documents.append(document)
        parsed.snapshots += [(fetch, storable_snapshot(s)) for s in found.snapshots]
    return parsed


def _item_list(
    fetch: Fetch, configured: ConfiguredSource, found: Normalized
) -> PayloadItems | None:
    wanted = PastWanted.of(fetch.payload.part)
    pages = backlog.UNFETCHED if wanted else configured.pages
    items = [
        Item.of(mention, pages) for mention in found.mentions if not wanted or wanted.has(mention)
    ]
    has_backlog = configured.source.has_backlog
    return (
        PayloadItems(fetch, configured.id, items, pages, bool(wanted), has_backlog)
        if items
        else None
    )


def _extract(runtime: Runtime, fetch: Fetch) -> ParseResult:
    from devtrends.pipeline.ingest.extractor import read_page  # slow to load, and often not needed

    page = read_page(fetch)
    page = replace(page, error=page.error and runtime.message(page.error))
    outcome = Outcome.OK if page.status is ExtractionStatus.COMPLETE else Outcome.FAILED
    return ParseResult(Part("", outcome, page.error), page=page)


@asynccontextmanager
async def committing(runtime: Runtime, parsed: ParsedBatch) -> AsyncIterator[Connection]:
    """Write the results with the change of state. The caller may add to the transaction.

    Cleaning an item parses its HTML, so it is done before the write lock is taken, and only for
    the items that differ from the stored ones.
    """
    unchanged = await _stored_items(runtime, parsed)
    while True:
        if parsed.documents:
            await runtime.worker.run(_clean, runtime, parsed, unchanged)
        with suppress(NotCleaned):
            async with runtime.db.write() as conn:
                await _write(conn, runtime, parsed)
                yield conn
            return
        unchanged = set()


async def _stored_items(runtime: Runtime, parsed: ParsedBatch) -> set[SourceKey]:
    links = {(d.source_id, item.link_hash) for d in parsed.documents for item in d.items}
    if not links:
        return set()
    async with runtime.db.read_by_key() as conn:
        return await mentions.item_hashes(conn, links)


def _clean(runtime: Runtime, parsed: ParsedBatch, unchanged: set[SourceKey]) -> None:
    """An item that is past a limit becomes a reject, and costs its neighbours nothing."""
    for document in parsed.documents:
        result, items = parsed.results[document.fetch.id], document.items
        is_large = len(document.fetch.payload.body) > _LARGE
        if is_large:
            heap.trim()
        for place in reversed(range(len(items))):
            item = items[place]
            if item.cleaned or (document.source_id, item.item_hash) in unchanged:
                continue
            try:
                cleaned = filed_mention(item.mention)
            except Failure as failure:
                del items[place]
                result.part = _rejecting(result.part, runtime.message(f"items[{place}]: {failure}"))
            else:
                text, cleaned = cleaned.content.encode(), replace(cleaned, content="")
                mention = (
                    replace(item.mention, content="") if item.mention.content else item.mention
                )
                items[place] = replace(item, mention=mention, cleaned=cleaned, text=text)
        if is_large:
            heap.trim()


def _rejecting(part: Part, reason: str) -> Part:
    if part.rejects:
        return replace(part, items=part.items - 1, unlisted_rejects=part.unlisted_rejects + 1)
    return replace(part, items=part.items - 1, rejects=[reason])


async def _write(conn: Connection, runtime: Runtime, parsed: ParsedBatch) -> None:
    changes = await ingest(conn, runtime.worker, parsed.documents)
    marks = []
    for fetch_id, result in parsed.results.items():
        result.new, result.edited = changes.new[fetch_id], changes.edited[fetch_id]
        part = result.part
        is_drift = verdict([part])[0] is Outcome.DRIFT
        counts = part.items, part.rejects, part.unlisted_rejects, is_drift
        marks.append(ReadMark(fetch_id, result.parser_hash, part.outcome, part.error, *counts))
    if parsed.snapshots:
        parsed.snapshots_changed, parsed.collapses = await write_snapshots(conn, parsed.snapshots)
    if pages := [result.page for result in parsed.results.values() if result.page]:
        changed = await article_pages.write_pages(conn, pages)
        await entries.refresh_entries(conn, changed)
        parsed.pages_changed = len(changed)
    await fetches.mark_read(conn, marks)
