"""`devtrends profiles`."""

from collections.abc import Sequence
from datetime import datetime

import click

from devtrends.cli.app import export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say, sparkline
from devtrends.clock import Clock
from devtrends.output import timestamp
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.profiles import (
    Profile,
    StoredSnapshot,
    latest_profiles,
    snapshot_history,
)
from devtrends.wording import ago


@click.command(epilog="Example: devtrends profiles --history --platform github --username name")
@click.option("--history", is_flag=True, help="Every snapshot, oldest first.")
@click.option("--platform", help="Only this platform's.")
@click.option("--username", help="Only this account's.")
@export_options
def profiles(
    history: bool, platform: str | None, username: str | None, export: Export | None
) -> None:
    """Each profile's latest counts, the change over a day and a week, and two weeks' trend."""
    now = Clock().now()

    async def read(conn: Connection) -> Sequence[StoredSnapshot]:
        if history:
            return await snapshot_history(conn, platform=platform, username=username)
        return await latest_profiles(conn, now, platform=platform, username=username)

    rows = with_connection(require_config(), read)
    if export:
        export.print(rows, StoredSnapshot if history else Profile)
        return
    if not rows:
        say("No snapshots yet. They come from instagram, tiktok, youtube and `profile = true`.")
    elif latest := [row for row in rows if isinstance(row, Profile)]:
        _print_latest(latest, now)
    else:
        _print_history(rows)
    if any(row.is_suspect for row in rows):
        say("! fell by more than half at once, which may be the service's mistake")


def _print_latest(rows: Sequence[Profile], now: datetime) -> None:
    print_table(
        ("Platform", "~Username", ">Followers", ">Day", ">Week", "14 days", ">Seen"),
        (
            (
                row.platform,
                row.username,
                _followers(row),
                *("" if n is None else f"{n:+,}" for n in (row.change_day, row.change_week)),
                sparkline(row.daily, from_zero=False),
                ago(row.last_seen_at, now),
            )
            for row in rows
        ),
    )


def _print_history(rows: Sequence[StoredSnapshot]) -> None:
    print_table(
        ("From", "To", "Platform", "~Username", ">Followers"),
        (
            (
                *(timestamp(at)[:16] for at in (row.captured_at, row.last_seen_at)),
                row.platform,
                row.username,
                _followers(row),
            )
            for row in rows
        ),
    )


def _followers(row: StoredSnapshot) -> str:
    if row.followers is None:
        return "hidden"
    return f"{'! ' if row.is_suspect else ''}{row.followers:,}"
