from datetime import datetime, timedelta

import click

from devtrends.analysis.search.rules import Rules
from devtrends.cli.app import Moment, export_options, require_config, with_connection
from devtrends.cli.output import Export, LinkCell, print_table, say, sparkline
from devtrends.clock import Clock
from devtrends.config.values import parse_duration
from devtrends.store.queries.trends import RisingTerm, read_trends
from devtrends.wording import headline

_TITLE_LENGTH = 100


def _duration(ctx: click.Context, option: click.Parameter, value: str) -> timedelta:
    try:
        window = parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not window:
        raise click.BadParameter('expected a duration above zero, such as "48h"')
    return window


@click.command()
@click.option("--topics", is_flag=True, help="Topics instead of terms.")
@click.option(
    "--window",
    metavar="DURATION",
    default="48h",
    show_default=True,
    callback=_duration,
    help="The span that is compared with its past.",
)
@click.option("--at", type=Moment(), metavar="TIME", help="Where the window ends. Default: now.")
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", default=20, show_default=True, help="At most."
)
@export_options
def trends(
    topics: bool, window: timedelta, at: datetime | None, limit: int, export: Export | None
) -> None:
    """Terms that are in more stories than their past predicts, strongest first.

    \b
    Examples:
      devtrends trends --topics --window 7d
      devtrends trends --at 2026-12-01 --json | jq -r .term
    """
    now = at or Clock().now()
    config = require_config()
    mutes = Rules.of(config)
    found = with_connection(
        config,
        lambda conn: read_trends(conn, now, window=window, topics=topics, limit=limit, mutes=mutes),
    )
    if found.too_little_past:
        say(found.too_little_past, err=True)
    if export:
        export.print(found.terms, RisingTerm)
    elif found.terms:
        heading = "~Topic" if topics else "~Term"
        print_table([">Stories", ">Usual", "History", heading], _rows(found.terms))
    elif not found.too_little_past:
        say("Nothing is rising. A longer --window may show more.", err=True)


def _rows(found: list[RisingTerm]) -> list[list[object]]:
    rows: list[list[object]] = []
    for trend in found:
        name = trend.label
        if trend.related:
            name += f" ({', '.join(trend.related[:3])})"
        rows.append([trend.count, f"{trend.expected:.1f}", sparkline(trend.history), name])
        for story in trend.stories:
            title = headline(story, _TITLE_LENGTH)
            rows.append([None, None, None, LinkCell(f"· {title} [{story.story}]", story.url)])
    return rows
