import click

from devtrends.cli.app import export_options, require_config
from devtrends.cli.lists import (
    filter_options,
    limit_option,
    muted_option,
    print_stories,
    query_option,
    read_list,
    say_nothing_found,
)
from devtrends.cli.output import Export
from devtrends.clock import Clock
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.values import RankedEvent, RankedStory


@click.command()
@click.option("--by-event", is_flag=True, help="One row an event: its best story and the others.")
@click.option("--best", is_flag=True, help="The best of the period, whatever their age.")
@query_option
@filter_options
@muted_option
@limit_option
@export_options
def top(
    by_event: bool, best: bool, limit: int, export: Export | None, **filters: str | None
) -> None:
    """Stories ranked by independent sources, engagement and age.

    \b
    Examples:
      devtrends top --by-event --topic rust
      devtrends top --by-event --best --since 7d
      devtrends top --query 'group:vendors -site:medium.com'
      devtrends top --min-sources 2 --json | jq -r .url
    """
    now, config = Clock().now(), require_config()
    wanted = Filter.parse(filters, now, config)
    page = read_list(
        config,
        wanted,
        lambda conn: listing.top(conn, wanted, now, by_event=by_event, best=best, limit=limit),
    )
    if export:
        export.print(page.items, RankedEvent if by_event else RankedStory)
    elif page.items:
        print_stories(page.items, now)
    else:
        say_nothing_found("stories", wanted)
