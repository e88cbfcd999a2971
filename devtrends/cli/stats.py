"""`devtrends stats`: the funnel by day, and what each source brings."""

from datetime import datetime

import click

from devtrends.cli.app import Moment, export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.stats import Contribution, FunnelDay, contributions, funnel


@click.command(epilog="Example: devtrends stats --since 30d")
@click.option(
    "--since",
    type=Moment(),
    default="7d",
    show_default=True,
    help="The first day to count: a date, or how long ago.",
)
@export_options
def stats(since: datetime, export: Export | None) -> None:
    """The funnel by day, and what each source brings that no other does.

    The "By" columns count duplicates: items with a URL already seen, then entries joined by a
    redirect or canonical link, by their text, or by their title. "Pages" is the share of fetched
    pages that gave an article.
    """

    async def read(conn: Connection) -> tuple[list[FunnelDay], list[Contribution]]:
        return await funnel(conn, since), await contributions(conn, since)

    days, sources = with_connection(require_config(), read)
    if export:
        export.print([*days, *sources], FunnelDay, Contribution)
    elif not days:
        say(f"Nothing was polled since {since:%Y-%m-%d}. Try `devtrends run --once`.")
    else:
        duplicates = [">By URL", ">By link", ">By text", ">By title"]
        columns = ["Day", ">Sources", ">Items", *duplicates, ">Stories", ">Pages"]
        print_table(columns, map(_day_cells, days))
        say()
        columns = ["~Source", ">Items", ">Stories", ">First", ">Only here", ">Share"]
        print_table(columns, map(_source_cells, sources))


def _day_cells(day: FunnelDay) -> list[object]:
    return [
        day.day,
        day.sources_polled,
        day.items,
        day.url_duplicates,
        day.link_duplicates,
        day.content_duplicates,
        day.title_duplicates,
        day.stories,
        _percent(day.pages_read, day.pages_fetched),
    ]


def _source_cells(row: Contribution) -> list[object]:
    share = _percent(row.exclusive, row.stories)
    return [row.source, row.items, row.stories, row.first, row.exclusive, share]


def _percent(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
