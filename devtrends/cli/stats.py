"""`devtrends stats`: the funnel by day, and what each source brings."""

from datetime import datetime

import click

from devtrends.cli.app import Moment, export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.stats import Contribution, FunnelDay, contributions, funnel

_FUNNEL = {
    "Day": "day",
    ">Sources": "sources_polled",
    ">Items": "items",
    ">By URL": "url_duplicates",
    ">By link": "link_duplicates",
    ">By text": "content_duplicates",
    ">By title": "title_duplicates",
    ">Stories": "stories",
}
_SOURCES = {
    "~Source": "source",
    ">Items": "items",
    ">Stories": "stories",
    ">First": "first",
    ">Only here": "exclusive",
}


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
        print_table(
            [*_FUNNEL, ">Pages"],
            ([*map(vars(day).get, _FUNNEL.values()), _pages_read(day)] for day in days),
        )
        say()
        print_table(
            [*_SOURCES, ">Share"],
            ([*map(vars(row).get, _SOURCES.values()), _exclusive_share(row)] for row in sources),
        )


def _pages_read(day: FunnelDay) -> str:
    return _percent(day.pages_read / day.pages_fetched if day.pages_fetched else None)


def _exclusive_share(source: Contribution) -> str:
    return _percent(source.exclusive / source.stories if source.stories else None)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
