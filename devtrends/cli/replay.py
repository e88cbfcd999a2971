"""`devtrends replay`."""

from dataclasses import asdict
from datetime import datetime

import click

from devtrends.cli.app import Moment, json_option, require_config, with_database
from devtrends.cli.output import print_json, say, show_progress
from devtrends.clock import Clock
from devtrends.model import ConfigError
from devtrends.pipeline import replay as stage
from devtrends.pipeline.roster import read_roster
from devtrends.pipeline.runtime import Runtime
from devtrends.store.postgres.database import Database
from devtrends.store.queries.filters import source_id


@click.command(
    epilog="""\b
Examples:
  devtrends replay --source some-api --dry-run
  devtrends replay --since 7d
"""
)
@click.option("--source", "names", metavar="NAME", multiple=True, help="Only this source's.")
@click.option("--since", type=Moment(), help="Only payloads seen since then: 7d, or a date.")
@click.option("--dry-run", is_flag=True, help="Count what would change, and change nothing.")
@json_option
def replay(names: tuple[str, ...], since: datetime | None, dry_run: bool, as_json: bool) -> None:
    """Normalize stored payloads and pages again, with today's code and options.

    It sends no request and no alert, and works beside a running daemon.
    """
    config = require_config()

    async def work(db: Database) -> stage.Replayed:
        runtime = Runtime(config, db, Clock())
        async with db.connect() as conn:
            runtime.roster = await read_roster(conn, config)
            ids = [await source_id(conn, name) for name in names] or list(runtime.roster)
        if gone := [name for name in names if name not in config.sources]:
            raise ConfigError(
                f'"{gone[0]}" is no longer in {config.path}, so its options are unknown'
            )
        return await stage.replay(runtime, ids, since=since, dry_run=dry_run, on_progress=_progress)

    result = with_database(config, work)
    show_progress()
    if as_json:
        print_json(
            [{k: v for k, v in asdict(result).items() if k != "total"} | {"dry_run": dry_run}]
        )
        return
    say(
        f"{'Dry run: read' if dry_run else 'Read'} {result.payloads} payloads. "
        f"Mentions: {result.new_mentions} new, {result.changed_mentions} corrected. "
        f"Snapshots: {result.changed_snapshots}. Pages: {result.changed_pages}."
    )
    if result.drifted or result.cured_sources:
        say(f"Payloads that do not fit: {result.drifted}. Sources cured: {result.cured_sources}.")


def _progress(result: stage.Replayed) -> None:
    step = "classifying" if result.payloads >= result.total else "reading"
    show_progress(f"{result.payloads} of {result.total} payloads, {step}")
