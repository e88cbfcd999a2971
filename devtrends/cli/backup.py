"""`devtrends backup` and `devtrends restore`."""

import asyncio
from pathlib import Path

import click

from devtrends.cli.app import require_config
from devtrends.cli.output import say
from devtrends.clock import Clock
from devtrends.store.postgres.backup import check_backup, restore_backup, write_backup
from devtrends.store.postgres.opening import open_database

_FILE = click.argument("file", type=click.Path(path_type=Path))


@click.command(epilog="\b\nExample:\n  devtrends backup /var/backups/devtrends.backup")
@_FILE
def backup(file: Path) -> None:
    """Write the whole database to FILE, while the daemon runs or not.

    An older FILE is replaced only once the new one is complete.
    """
    settings = require_config().database

    async def run() -> int:
        async with open_database(settings) as db:
            return await write_backup(db, file, Clock().now())

    rows = asyncio.run(run())
    say(f"Wrote {rows:,} rows to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@click.command(epilog="\b\nExample:\n  devtrends restore --force /var/backups/devtrends.backup")
@_FILE
@click.option("--force", is_flag=True, help="Replace whatever the database holds.")
def restore(file: Path, force: bool) -> None:
    """Load the backup in FILE, from this or any earlier release. Stop the daemon first.

    If anything goes wrong, the database stays as it was.
    """
    settings = require_config().database
    manifest = check_backup(file)

    async def run() -> int:
        async with open_database(settings) as db:
            return await restore_backup(db, file, force=force)

    say(f"Restored {asyncio.run(run()):,} rows, as of {manifest.created_at}.")
