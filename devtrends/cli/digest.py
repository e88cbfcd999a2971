"""`devtrends digest`."""

import sys
from dataclasses import replace
from datetime import datetime, timedelta

import click

from devtrends.cli.app import Moment, export_options, require_config, with_connection, with_database
from devtrends.cli.output import Export, say
from devtrends.clock import Clock
from devtrends.config.notices import require_channels, require_name
from devtrends.config.settings import Config
from devtrends.model import ConfigError
from devtrends.notices.digest import Assignment, Digest, read_digest, read_events, usual_assignment
from devtrends.notices.formats import FORMATS
from devtrends.store.postgres.database import Database
from devtrends.store.queries.filters import MAX_LIMIT
from devtrends.store.queries.values import RankedEvent
from devtrends.wording import counted

# While this command delivers, a daemon leaves the notice alone. If it dies, the daemon takes over.
_HOLD = timedelta(minutes=2)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--since", type=Moment(), metavar="WHEN", help="Default: 24h, or the named digest's period."
)
@click.option("--limit", type=click.IntRange(1, MAX_LIMIT), metavar="N", help="Default: 15 events.")
@click.option("--query", metavar="QUERY", help="Only events that match.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option("--send", is_flag=True, help="Deliver the named digest now, and record it as sent.")
@export_options
def digest(
    name: str | None,
    since: datetime | None,
    limit: int | None,
    query: str | None,
    form: str,
    send: bool,
    export: Export | None,
) -> None:
    """The best events of a period, by topic. With a NAME, less what that digest has sent.

    \b
    Examples:
      devtrends digest --since 7d --format markdown > draft.md
      devtrends digest morning --send
    """
    config, now = require_config(), Clock().now()
    if name is not None:
        name = require_name("digest", name, config.digests)
    usual = usual_assignment(config, name, now)
    assignment = replace(
        usual,
        since=since or usual.since,
        limit=limit or usual.limit,
        query=usual.query if query is None else query,
    )
    if send:
        result = _send(config, assignment, now)
    elif export:
        result = with_connection(config, lambda conn: read_events(conn, config, assignment, now))
    else:
        result = with_database(config, lambda db: read_digest(db, config, assignment, now))
    if export:
        export.print(result.events, RankedEvent)
    elif not result.events:
        say("Nothing new in this period" + (", so nothing was sent." if send else "."), err=True)
    elif send:
        say(f"Sent {counted(len(result.events), 'event')}.")
    elif form == "text":
        say(FORMATS[form](result.paragraphs).rstrip("\n"))
    else:  # a file for other programs, so UTF-8 whatever the terminal takes
        sys.stdout.buffer.write(FORMATS[form](result.paragraphs).encode())


def _send(config: Config, assignment: Assignment, now: datetime) -> Digest:
    from devtrends.pipeline.notify.digests import post_digest
    from devtrends.pipeline.notify.outbox import deliver_now
    from devtrends.pipeline.runtime import Runtime

    if assignment.name is None:
        raise ConfigError("--send needs the NAME of a digest in the configuration")
    require_channels(config, config.digests[assignment.name].to)

    async def send(db: Database) -> Digest:
        async with db.transaction() as conn:
            result, waiting = await post_digest(
                conn, config, assignment, now, held_until=now + _HOLD
            )
        await deliver_now(Runtime(config, db, Clock()), waiting)
        return result

    return with_database(config, send)
