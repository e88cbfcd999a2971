"""`devtrends run`."""

import asyncio
import sys
import threading
import time
from collections.abc import Mapping

import click
import structlog

from devtrends import heap, logs
from devtrends.cli.app import json_option, require_config
from devtrends.cli.output import print_json, say, show_progress
from devtrends.clock import Clock
from devtrends.daemon import Daemon
from devtrends.model import ConfigError, DevtrendsError
from devtrends.pipeline.runtime import RunTotals

log = structlog.get_logger()


@click.command(
    epilog="""\b
Examples:
  devtrends run --log-format console
  devtrends run --once --force
"""
)
@click.option("--once", is_flag=True, help="Poll what is due, finish the work, and exit.")
@click.option(
    "--force",
    is_flag=True,
    help="Count every source as due. Validators, budgets and Retry-After still hold.",
)
@click.option(
    "--log-format",
    type=click.Choice(["json", "console"], case_sensitive=False),
    help="Default: json, but for --once on a terminal.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    help="Default: info.",
)
@json_option
def run(
    once: bool, force: bool, log_format: str | None, log_level: str | None, as_json: bool
) -> None:
    """Run the daemon. SIGHUP reloads the configuration; SIGTERM drains and exits."""
    log_format = log_format or click.get_current_context().meta.get("devtrends.log_format")
    shows_progress = once and log_format is None and sys.stderr.isatty()
    config = require_config()
    config.require()
    daemon = Daemon(config, Clock())
    logs.configure(
        hide=daemon.hide,
        console=shows_progress or log_format == "console",
        level=log_level or ("error" if shows_progress else "info"),
    )
    heap.tune()
    started = time.monotonic()
    with logs.never_blocking():
        try:
            asyncio.run(_run(daemon, once=once, force=force, shows_progress=shows_progress))
        except DevtrendsError as error:
            log.error("fatal", error=str(error))
            sys.exit(2 if isinstance(error, ConfigError) else 1)
        except Exception:
            log.critical("crashed", exc_info=True)
            sys.exit(1)
    seconds = round(time.monotonic() - started, 3)
    tally = daemon.tally
    if once and as_json:
        print_json([vars(tally) | {"seconds": seconds}])
    elif once:
        say(_summary(tally, seconds))


async def _run(daemon: Daemon, *, once: bool, force: bool, shows_progress: bool) -> None:
    if threading.current_thread() is threading.main_thread():
        daemon.handle_signals()
    progress = asyncio.create_task(_follow_totals(daemon.tally)) if shows_progress else None
    try:
        await daemon.run(once=once, force=force)
    finally:
        if progress:
            progress.cancel()
            show_progress()


async def _follow_totals(tally: RunTotals) -> None:
    while True:
        show_progress(
            f"{tally.polls.total()} sources polled, {tally.new_mentions} new items, "
            f"{tally.pages.total()} pages done, {tally.pages_left} to go"
        )
        await asyncio.sleep(0.2)


def _summary(tally: RunTotals, seconds: float) -> str:
    if not tally.polls.total() and not tally.pages.total():
        return "Nothing was due. `devtrends run --once --force` polls every source now."
    lines = [
        f"Sources: {_counts(tally.polls)}.",
        f"New items: {tally.new_mentions}.",
        f"Pages: {_counts(tally.pages)}.",
        f"Done in {seconds:.1f} s. Next: `devtrends top`, or `devtrends status` for any errors.",
    ]
    return "\n".join(lines)


def _counts(counts: Mapping[str, int]) -> str:
    parts = [f"{count} {name}" for name, count in sorted(counts.items()) if count]
    return ", ".join(parts) or "none"
