"""`devtrends backfill`."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

import click

from devtrends.cli.app import Moment, json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.config.settings import Config
from devtrends.model import ConfigError, DevtrendsError
from devtrends.output import harmless, timestamp
from devtrends.pipeline.assembly import open_pipeline
from devtrends.pipeline.roster import sync_roster
from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories.work import StoryWork
from devtrends.sources import sources_of
from devtrends.store import backfills
from devtrends.store.backfills import Backfill
from devtrends.store.postgres.database import (
    DaemonRunning,
    Database,
    is_daemon_running,
    is_daemon_waiting,
    wake_daemon,
)
from devtrends.store.sources import source_ids
from devtrends.wording import counted

_LOOK_EVERY = 0.1  # seconds
_LOOKS_A_WAKE = 20


@click.command(
    epilog="""\b
Examples:
  devtrends backfill hacker-news --since 6mo
  devtrends backfill lobsters --since 2026-01-01 --min-points 10
"""
)
@click.argument("name", metavar="SOURCE")
@click.option("--since", type=Moment(), default="6mo", show_default=True, help="Or a date.")
@click.option(
    "--min-points",
    type=click.IntRange(0, 10**9),
    default=50,
    show_default=True,
    help="Of a community's items, keep those with this many.",
)
@json_option
def backfill(name: str, since: datetime, min_points: int, as_json: bool) -> None:
    """Fetch a source's past, for search, trends and history.

    It works beside a running daemon. If it is stopped, the same command goes on from there.
    """
    config = require_config()
    config.require("fetch.proxy")
    source = sources_of(config).get(name)
    if source is None:
        raise ConfigError(f'no source is named "{name}"; `devtrends status` lists them')
    if not source.has_past:
        raise DevtrendsError(
            f'{name}: the type "{source.type}" cannot backfill; '
            "feed, hackernews, lobsters and devto can"
        )
    job = with_database(config, lambda db: _backfill(config, db, name, since, min_points))
    if as_json:
        fields = ("pages", "items", "reached", "error")
        print_json([{"source": name} | {field: getattr(job, field) for field in fields}])
    else:
        say(f"{name}: {_progress(job)}.")
    if job.error:
        raise DevtrendsError(harmless(f"{name}: {job.error}. The same command goes on from there."))
    if job.reached and job.reached > since + timedelta(days=1) and not as_json:
        say("The source offers nothing earlier in that period.")


async def _backfill(
    config: Config, db: Database, name: str, since: datetime, min_points: int
) -> Backfill:
    runtime = Runtime(config, db, Clock())
    source_id = await _source_id(runtime, name)
    async with db.transaction() as conn:
        job = await backfills.begin(conn, source_id, since, min_points)
    if job.pages:
        say(f"{name}: going on after {_progress(job)}", err=True)
    while not job.is_over:
        with suppress(DaemonRunning):
            job = await _work(runtime, name, job)
    await StoryWork(runtime).finish()
    return job


async def _source_id(runtime: Runtime, name: str) -> int:
    """A new installation may ask for the past before its first poll."""
    async with runtime.db.connect() as conn:
        if not await is_daemon_running(conn) and not await source_ids(conn, [name]):
            async with runtime.db.daemon_lock(is_command=True):
                await sync_roster(conn, runtime.config, runtime.secrets)
        if known := await source_ids(conn, [name]):
            return known[name]
    raise DevtrendsError(f"the running daemon does not know {name} yet; reload it (SIGHUP)")


async def _work(runtime: Runtime, name: str, job: Backfill) -> Backfill:
    """Budgets and pacing belong to the holder of the daemon's lock: a daemon, or this command."""
    async with runtime.db.connect() as conn:
        has_daemon = await is_daemon_running(conn)
    if has_daemon:
        return await _follow(runtime, name, job, has_lock=False)
    async with open_pipeline(runtime, is_command=True):
        return await _follow(runtime, name, job, has_lock=True)


async def _follow(runtime: Runtime, name: str, job: Backfill, *, has_lock: bool) -> Backfill:
    """Keep it going and show its progress, until it is over or the lock must change hands."""
    for look in count():
        async with runtime.db.connect() as conn:
            earlier, job = job, await backfills.renew(conn, job.source_id)
            must_leave = (
                await is_daemon_waiting(conn) if has_lock else not await is_daemon_running(conn)
            )
            if job.is_over or must_leave:
                break
            if look % _LOOKS_A_WAKE == 0 or (job.due_at and job.due_at <= runtime.clock.now()):
                await wake_daemon(conn)
        if job.due_at and job.error != earlier.error:
            say(f"{name}: waiting until {timestamp(job.due_at)}: {job.error}", err=True)
        elif job.pages != earlier.pages:
            say(f"{name}: {_progress(job)}", err=True)
        await asyncio.sleep(_LOOK_EVERY)
    return job


def _progress(job: Backfill) -> str:
    reached = f", back to {max(job.reached, job.since):%Y-%m-%d}" if job.reached else ""
    return f"{counted(job.items, 'new item')} from {counted(job.pages, 'page')}{reached}"
