"""Reads a batch of stored payloads and commits what they hold: first tries and replays alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from devtrends.model import ExtractionStatus, Json, Outcome, Snapshot
from devtrends.pipeline.ingest.identity import Item
from devtrends.pipeline.ingest.mentions import ItemList, ingest
from devtrends.pipeline.ingest.normalizer import ParseResult, normalize
from devtrends.pipeline.roster import ConfiguredSource
from devtrends.pipeline.runtime import Runtime
from devtrends.sources.verdict import Part
from devtrends.store import entries, fetches
from devtrends.store.fetches import Fetch, ReadMark
from devtrends.store.postgres.database import Connection
from devtrends.store.snapshots import write_snapshots
from devtrends.text.storable import storable_snapshot

Job = tuple[Fetch, ConfiguredSource | None]  # a page has no source


@dataclass(slots=True)
class ParsedBatch:
    """A batch of payloads, read but not yet written."""

    results: dict[int, ParseResult] = field(default_factory=dict)  # by fetch id
    documents: list[ItemList] = field(default_factory=list)
    snapshots: list[tuple[Fetch, Snapshot]] = field(default_factory=list)
    # What writing did, beside the results' own counts.
    snapshots_changed: int = 0
    pages_changed: int = 0
    collapses: list[dict[str, Json]] = field(default_factory=list)


def parse(runtime: Runtime, batch: Sequence[Job]) -> ParsedBatch:
    """Runs on the worker thread."""
    parsed = ParsedBatch()
    for fetch, configured in batch:
        if configured is None:
            parsed.results[fetch.id] = _extract(runtime, fetch)
            continue
        parsed.results[fetch.id], found = normalize(runtime, configured, fetch)
        if items := [Item.of(mention, configured.pages) for mention in found.mentions]:
            parsed.documents.append(ItemList(fetch, configured.id, items, configured.pages))
        parsed.snapshots += [(fetch, storable_snapshot(s)) for s in found.snapshots]
    return parsed


def _extract(runtime: Runtime, fetch: Fetch) -> ParseResult:
    from devtrends.pipeline.ingest.extractor import read_page  # slow to load, and often not needed

    page = read_page(fetch)
    page = replace(page, error=page.error and runtime.message(page.error))
    outcome = Outcome.OK if page.status is ExtractionStatus.COMPLETE else Outcome.FAILED
    return ParseResult(Part("", outcome, page.error), page=page)


async def commit(conn: Connection, runtime: Runtime, parsed: ParsedBatch) -> None:
    """Write the results together with the change of state, inside `Database.write`."""
    changes = await ingest(conn, runtime.worker, parsed.documents)
    marks = []
    for fetch_id, result in parsed.results.items():
        result.new, result.edited = changes.new[fetch_id], changes.edited[fetch_id]
        part = result.part
        counts = part.items, part.rejects, part.unlisted_rejects
        marks.append(ReadMark(fetch_id, result.parser_hash, part.outcome, part.error, *counts))
    if parsed.snapshots:
        parsed.snapshots_changed, parsed.collapses = await write_snapshots(conn, parsed.snapshots)
    if pages := [result.page for result in parsed.results.values() if result.page]:
        changed = await entries.write_pages(conn, pages)
        await entries.refresh_entries(conn, changed)
        parsed.pages_changed = len(changed)
    await fetches.mark_read(conn, marks)
