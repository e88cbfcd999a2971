"""`devtrends watch`."""

from datetime import datetime, timedelta

import click

from devtrends.analysis.search.rules import Rules
from devtrends.cli.app import Moment, export_options, require_config, with_connection
from devtrends.cli.lists import print_stories
from devtrends.cli.output import Export, say
from devtrends.clock import Clock
from devtrends.config.notices import require_name
from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import MAX_LIMIT, Filter, read_transaction
from devtrends.store.queries.notices import one_an_event, qualifying_stories
from devtrends.store.queries.trends import read_trends
from devtrends.store.queries.values import RankedStory

_RISING_DAYS = 31  # at most; each is counted apart


@click.command()
@click.argument("name")
@click.option("--since", type=Moment(), metavar="WHEN", default="7d", show_default=True)
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_LIMIT),
    metavar="N",
    default=1000,
    show_default=True,
    help="At most, of the latest.",
)
@export_options
def watch(name: str, since: datetime, limit: int, export: Export | None) -> None:
    """What a watch would have matched. Sends nothing.

    \b
    Example:
      devtrends watch rivals --since 30d
    """
    config, now = require_config(), Clock().now()
    settings = config.watches[require_name("watch", name, config.watches)]
    wanted = Filter(since=since, rules=Rules.of(config))

    async def matches(conn: Connection) -> list[RankedStory]:
        async with read_transaction(conn):
            if settings.rising:
                ids = (await _stories_of_rising_terms(conn, wanted, now))[:limit]
            else:
                ids = await qualifying_stories(conn, settings, wanted, limit)
            stories = await listing.rows_of(conn, ids, wanted, now, by_event=False)
        return one_an_event(stories) if settings.by_event else stories

    stories = with_connection(config, matches)
    if export:
        export.print(stories, RankedStory)
    elif stories:
        print_stories(stories, now)
    else:
        say("It would have matched nothing. A longer --since may show more.", err=True)


async def _stories_of_rising_terms(conn: Connection, wanted: Filter, now: datetime) -> list[int]:
    ids: dict[int, None] = {}
    for days in range(min((now - (wanted.since or now)).days, _RISING_DAYS) or 1):
        for term in (await read_trends(conn, now - timedelta(days=days), mutes=wanted.rules)).terms:
            ids |= dict.fromkeys(story.story for story in term.stories)
    return list(ids)
