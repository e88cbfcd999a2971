"""`devtrends channels`."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime

import click

from devtrends.cli.app import export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say
from devtrends.clock import Clock
from devtrends.config.notices import require_channels, require_name
from devtrends.config.secrets import Secrets
from devtrends.config.settings import Config, UnusableChannel
from devtrends.model import DevtrendsError
from devtrends.output import harmless
from devtrends.store import outbox
from devtrends.store.outbox import Backlog
from devtrends.store.queries.values import recast
from devtrends.wording import ago


@dataclass(frozen=True)
class ChannelHealth:
    name: str
    type: str | None  # None where the configuration does not tell
    waiting: int
    waiting_since: datetime | None
    attempts: int
    next_attempt_at: datetime | None
    error: str | None


@click.command()
@click.option("--test", "tested", metavar="NAME", help="Send a trial notice to this channel.")
@export_options
def channels(tested: str | None, export: Export | None) -> None:
    """Each channel's backlog and last error.

    \b
    Example:
      devtrends channels --test team
    """
    config, now = require_config(), Clock().now()
    if tested is not None:
        name = require_name("channel", tested, config.channels)
        require_channels(config, [name])
        asyncio.run(_send_trial(config, name))
        say(f"{name} accepted a trial notice.", err=bool(export))
        return
    rows = _health(config, with_connection(config, outbox.backlogs))
    if export:
        export.print(rows, ChannelHealth)
    elif rows:
        print_table(
            ["Channel", "Type", ">Waiting", "Since", "Next try", "~Error"],
            (
                [
                    row.name,
                    row.type,
                    row.waiting,
                    row.waiting_since and ago(row.waiting_since, now),
                    row.next_attempt_at and ago(max(row.next_attempt_at, now), now),
                    row.error,
                ]
                for row in rows
            ),
        )
    else:
        say("No channels yet. Add one under [channels]; docs/notices.md shows how.", err=True)


def _health(config: Config, backlogs: dict[str, Backlog]) -> list[ChannelHealth]:
    rows = []
    for name in {**config.channels, **backlogs}:
        channel, backlog = config.channels.get(name), backlogs.get(name, Backlog())
        if channel is None:
            backlog = replace(backlog, error="no longer in the configuration")
        elif isinstance(channel, UnusableChannel):
            backlog = replace(backlog, error=backlog.error or channel.problem)
        rows.append(recast(backlog, ChannelHealth, name=name, type=channel and channel.type))
    return rows


async def _send_trial(config: Config, name: str) -> None:
    """Past the outbox, so that a trial that fails is not repeated."""
    from devtrends.net.http import Http
    from devtrends.notices.layout import line
    from devtrends.notices.notice import Notice
    from devtrends.pipeline.notify.channels import send_message

    text = (line("title", "devtrends test"), line("text", f"The channel {name} works."))
    notice = Notice.new("test", [text], Clock().now(), channel=name)
    async with Http(config.fetch, Clock()) as http:
        try:
            await send_message(config.channels[name], notice, 0, http)
        except DevtrendsError as error:
            raise DevtrendsError(f"{name}: {harmless(Secrets(config).hide(str(error)))}") from None
