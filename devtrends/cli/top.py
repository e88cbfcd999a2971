import click

from devtrends.cli.app import json_option, require_config, with_connection
from devtrends.cli.lists import filter_options, limit_option, print_stories, say_nothing_found
from devtrends.cli.output import print_json
from devtrends.clock import Clock
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter


@click.command()
@filter_options
@limit_option
@json_option
def top(limit: int, as_json: bool, **filters: str | None) -> None:
    """Stories ranked by independent sources, engagement and age.

    \b
    Examples:
      devtrends top --topic rust --since 7d
      devtrends top --min-sources 2 --json | jq -r .url
    """
    now = Clock().now()
    wanted = Filter.parse(filters, now)
    page = with_connection(
        require_config(), lambda conn: listing.top(conn, wanted, now, limit=limit)
    )
    if as_json:
        print_json(page.items)
    elif page.items:
        print_stories(page.items, now)
    else:
        say_nothing_found("stories", wanted)
