from collections.abc import AsyncIterator, Sequence
from datetime import datetime

import click

from devtrends.cli.app import export_options, require_config
from devtrends.cli.lists import (
    byline,
    filter_options,
    read_list,
    say_nothing_found,
    title_cell,
)
from devtrends.cli.output import Export, Note, print_table, say
from devtrends.clock import Clock
from devtrends.model import ExtractionStatus
from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.values import EntryWithText, ListedEntry
from devtrends.wording import age

PAGE = 500
PAGE_BYTES = 4_000_000


@click.command()
@filter_options
@click.option(
    "--status",
    type=click.Choice([status.value for status in ExtractionStatus], case_sensitive=False),
    help="Only this extraction status.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after this many.")
@click.option("--text", is_flag=True, help="Add each entry's text.")
@export_options
def entries(
    status: str | None, limit: int | None, text: bool, export: Export | None, **filters: str | None
) -> None:
    """Every entry with its mentions, in the order that they were stored.

    \b
    Examples:
      devtrends entries --status failed --since 24h
      devtrends entries --json --text > entries.jsonl
    """
    now, config = Clock().now(), require_config()
    wanted = Filter.parse(filters, now, config)
    kind = EntryWithText if text else ListedEntry

    async def stream(conn: Connection) -> int:
        count = 0
        async for items in _pages(conn, wanted, status, text, limit):
            if export:
                export.print(items, kind)
            else:
                _print_entries(items, now, headings=not count)
            count += len(items)
        return count

    if read_list(config, wanted, stream):
        return
    if export:
        export.print([], kind)
    else:
        say_nothing_found(f"{status} entries" if status else "entries", wanted)


async def _pages(
    conn: Connection, wanted: Filter, status: str | None, text: bool, limit: int | None
) -> AsyncIterator[Sequence[ListedEntry]]:
    """A transaction a page, so that a pager left open holds nothing in the database."""
    cursor, count = None, 0
    while room := PAGE if limit is None else min(PAGE, limit - count):
        page = await listing.entries(
            conn, wanted, status=status, text=text, limit=room, cursor=cursor, max_bytes=PAGE_BYTES
        )
        if page.items:
            yield page.items
        count += len(page.items)
        if (cursor := page.cursor) is None:
            break


def _print_entries(items: Sequence[ListedEntry], now: datetime, *, headings: bool) -> None:
    def row(entry: ListedEntry) -> list[object]:
        notes = [byline(entry, list(dict.fromkeys(m.source for m in entry.mentions)))]
        if entry.is_duplicate:
            notes.append(f"a duplicate, in story {entry.story}")
        if entry.extraction_status in ("failed", "retrying") and entry.extraction_error:
            notes.append(entry.extraction_error)
        title = title_cell(entry, [Note(note) for note in notes if note])
        # Padded, so that the pages line up as one table.
        return [
            f"{entry.id:7}",
            f"{age(entry.dated_at, now):>4}",
            f"{entry.extraction_status:8}",
            title,
        ]

    columns = [">Entry", ">Age", "Status", "~Title"]
    with_text = [entry for entry in items if isinstance(entry, EntryWithText)]
    if not with_text:
        print_table(columns, map(row, items), headings=headings)
    for entry in with_text:
        print_table(columns, [row(entry)], headings=False)
        say(f"\n{entry.text}\n" if entry.text else "")
