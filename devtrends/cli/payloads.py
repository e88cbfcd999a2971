"""`devtrends payloads`."""

import sys

import click

from devtrends.cli.app import export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say
from devtrends.model import DevtrendsError, Outcome
from devtrends.output import timestamp
from devtrends.store.fetches import ListedFetch, list_fetches, load_fetches
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import source_id
from devtrends.text.charset import decode


@click.command(
    epilog="""\b
Examples:
  devtrends payloads some-api --outcome drift
  devtrends payloads --show 1234 > reply.json
"""
)
@click.argument("name", metavar="[SOURCE]", required=False)
@click.option("--source", "named", hidden=True)
@click.option("--show", type=click.IntRange(1, 2**62), metavar="ID", help="Print this payload.")
@click.option("--outcome", type=click.Choice([o.value for o in Outcome], case_sensitive=False))
@click.option("--limit", type=click.IntRange(1, 10**7), default=50, show_default=True)
@export_options
def payloads(
    name: str | None,
    named: str | None,
    show: int | None,
    outcome: str | None,
    limit: int,
    export: Export | None,
) -> None:
    """List raw replies, newest first, or print one as it was received, less any credential."""
    config, name = require_config(), name or named
    if show is not None:
        found = with_connection(config, lambda conn: load_fetches(conn, [show]))
        if not found:
            raise DevtrendsError(f"there is no payload {show}; retention may have removed it")
        payload = found[0].payload
        if sys.stdout.isatty():
            say(decode(payload.body, payload.content_type))
        else:
            sys.stdout.buffer.write(payload.body)
        return

    async def read(conn: Connection) -> list[ListedFetch]:
        return await list_fetches(
            conn, await source_id(conn, name) if name else None, outcome, limit
        )

    rows = with_connection(config, read)
    if export:
        export.print(rows, ListedFetch)
    elif rows:
        print_table((">ID", "Fetched", ">HTTP", ">Bytes", "Outcome", "~What"), map(_cells, rows))
    else:
        say("No payloads.")


def _cells(row: ListedFetch) -> tuple[object, ...]:
    what = " ".join(filter(None, (row.source or f"entry {row.entry}", row.part)))
    note = row.error or next(iter(row.rejects), None)
    return (
        row.id,
        timestamp(row.fetched_at),
        row.status,
        row.size,
        row.outcome or "unread",
        f"{what}: {note}" if note else what,
    )
