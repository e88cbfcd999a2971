"""`devtrends retry`."""

import asyncio
from datetime import timedelta

import click

from devtrends.cli.app import json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.config.settings import Config
from devtrends.pipeline.assembly import open_pipeline
from devtrends.pipeline.runtime import Runtime
from devtrends.store import set_aside
from devtrends.store.article_pages import retry_failed, retry_progress
from devtrends.store.postgres.database import (
    DaemonRunning,
    Database,
    is_daemon_running,
    wake_daemon,
)

_LOOK_EVERY = 0.2


@click.command(epilog="Example: devtrends retry --limit 200")
@click.option("--limit", type=click.IntRange(0, 10**6), default=50, show_default=True)
@json_option
def retry(limit: int, as_json: bool) -> None:
    """Retry failed extractions now, oldest first. An entry gets three attempts in all.

    Entries and payloads that were set aside are tried again too.
    """
    config = require_config()
    counts, released = with_database(config, lambda db: _retry(config, db, limit))
    if as_json:
        aside = {"set_aside": released} if released else {}
        print_json([{"retried": sum(counts.values()), **counts, **aside}])
        return
    if released:
        say(f"Queued {released} that had been set aside; `devtrends status` shows any that fail.")
    if counts:
        results = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
        say(f"Retried {sum(counts.values())}: {results}.")
    else:
        say("No failed extraction has an attempt left.")


async def _retry(config: Config, db: Database, limit: int) -> tuple[dict[str, int], int]:
    """Returns the pages by their new status, and how many items had been set aside."""
    clock = Clock()
    async with db.write() as conn:
        ids = await retry_failed(conn, clock.now(), timedelta(), limit)
        released = await set_aside.try_again(conn)
        has_daemon = await is_daemon_running(conn)
    try:
        if has_daemon:
            raise DaemonRunning
        config.require("fetch.proxy")
        runtime = Runtime(config, db, clock)
        async with open_pipeline(runtime, is_command=True) as pipeline:
            runtime.signals.entries_changed.send()
            await pipeline.idle()
    except DaemonRunning:
        await _leave_to_daemon(config, db, ids, clock)
    async with db.connect() as conn:
        return await retry_progress(conn, ids, clock.now()), released


async def _leave_to_daemon(config: Config, db: Database, ids: list[int], clock: Clock) -> None:
    """It owns the budget and the hosts' pace. Wait for as long as it gets on with the work."""
    patience = 2 * config.fetch.timeout.total_seconds() + 5
    left, moved_at = len(ids), clock.monotonic()
    async with db.connect() as conn:
        await wake_daemon(conn)
        while left and clock.monotonic() - moved_at < patience:
            await asyncio.sleep(_LOOK_EVERY)
            waiting = (await retry_progress(conn, ids, clock.now())).get("retrying", 0)
            if waiting != left:
                left, moved_at = waiting, clock.monotonic()
