"""Reads stored payloads and commits what they hold. First tries, retries and replays alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from devtrends.model import ExtractionStatus, Json, Normalized, Outcome, Snapshot
from devtrends.pipeline.ingest.identity import Item
from devtrends.pipeline.ingest.mentions import Document, ingest
from devtrends.pipeline.roster import Member
from devtrends.pipeline.runtime import Runtime
from devtrends.sources.verdict import Part, read_part
from devtrends.store import entries, fetches
from devtrends.store.entries import PageResult
from devtrends.store.fetches import Fetch
from devtrends.store.postgres.database import Connection
from devtrends.store.snapshots import write_snapshots
from devtrends.text.storable import storable_snapshot

_OPTIONAL = (
    *("url", "title", "published_at", "content", "author", "tags"),
    *("score", "comments", "discussion_url"),
)
_KEPT_REJECTS = 10  # the rest are counted, as empty strings


@dataclass(slots=True)
class Reading:
    """What one payload turned out to hold."""

    part: Part
    fields: Counter[str] = field(default_factory=Counter)  # how many items have each
    skip_hours: frozenset[int] = frozenset()
    page: PageResult | None = None
    new: int = 0
    edited: int = 0


@dataclass(slots=True)
class Parsed:
    """A batch of payloads, read but not yet written."""

    readings: dict[int, Reading] = field(default_factory=dict)  # by fetch id
    readers: dict[int, int] = field(default_factory=dict)
    documents: list[Document] = field(default_factory=list)
    snapshots: list[tuple[Fetch, Snapshot]] = field(default_factory=list)
    # What writing did, beside the readings' own counts.
    snapshots_changed: int = 0
    pages_changed: int = 0
    collapses: list[dict[str, Json]] = field(default_factory=list)


def parse(runtime: Runtime, batch: Sequence[tuple[Fetch, Member | None]]) -> Parsed:
    """Runs on the worker thread. A page comes without a member."""
    parsed = Parsed()
    for fetch, member in batch:
        if member is None:
            parsed.readings[fetch.id] = _page_reading(runtime, fetch)
            continue
        part, found = read_part(member.source, fetch.payload)
        parsed.readings[fetch.id] = _reading(runtime, part, found)
        parsed.readers[fetch.id] = member.reader
        if found.mentions:
            items = [Item.of(mention, member.pages) for mention in found.mentions]
            parsed.documents.append(Document(fetch, member.id, items, member.pages))
        parsed.snapshots += [(fetch, storable_snapshot(s)) for s in found.snapshots]
    return parsed


def _page_reading(runtime: Runtime, fetch: Fetch) -> Reading:
    from devtrends.pipeline.ingest.extractor import read_page  # slow to load, and often not needed

    page = read_page(fetch)
    page = replace(page, error=page.error and runtime.message(page.error))
    outcome = Outcome.OK if page.status is ExtractionStatus.COMPLETE else Outcome.FAILED
    return Reading(Part("", outcome, page.error), page=page)


def _reading(runtime: Runtime, part: Part, found: Normalized) -> Reading:
    rejects = [runtime.message(reject) for reject in part.rejects[:_KEPT_REJECTS]]
    rejects += [""] * (len(part.rejects) - len(rejects))
    part = replace(part, error=part.error and runtime.message(part.error), rejects=rejects)
    return Reading(part, count_fields(found), found.skip_hours)


def count_fields(found: Normalized) -> Counter[str]:
    counts = Counter(
        name
        for mention in found.mentions
        for name in _OPTIONAL
        if getattr(mention, name) not in (None, "", ())
    )
    # A post without a link of its own is given its discussion's.
    counts["url"] -= sum(m.url == m.discussion_url for m in found.mentions if m.url)
    for snapshot in found.snapshots:
        counts.update(snapshot.counts.keys())
        counts.update(["followers"] if snapshot.followers is not None else [])
    return +counts


async def commit(conn: Connection, runtime: Runtime, parsed: Parsed) -> None:
    """Write the results together with the change of state, inside `Database.write`."""
    changes = await ingest(conn, runtime.worker, parsed.documents)
    for fetch_id, reading in parsed.readings.items():
        reading.new, reading.edited = changes.new[fetch_id], changes.edited[fetch_id]
    if parsed.snapshots:
        parsed.snapshots_changed, parsed.collapses = await write_snapshots(conn, parsed.snapshots)
    if pages := [reading.page for reading in parsed.readings.values() if reading.page]:
        changed = await entries.write_pages(conn, pages)
        await entries.refresh_entries(conn, changed)
        parsed.pages_changed = len(changed)
    await fetches.mark_read(
        conn,
        [
            (
                id_,
                r.part.outcome,
                r.part.error,
                parsed.readers.get(id_),
                r.part.items,
                r.part.rejects,
            )
            for id_, r in parsed.readings.items()
        ],
    )
