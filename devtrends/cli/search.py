from dataclasses import replace

import click

from devtrends.analysis.search.query import parse_query
from devtrends.cli.app import export_options, require_config
from devtrends.cli.lists import (
    QUERY_ARGUMENTS,
    filter_options,
    limit_option,
    muted_option,
    print_stories,
    query_argument,
    read_list,
    say_nothing_found,
)
from devtrends.cli.output import Export, say
from devtrends.clock import Clock
from devtrends.output import timestamp
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.values import FoundStory


@click.command(context_settings=QUERY_ARGUMENTS)
@query_argument
@filter_options
@muted_option
@limit_option
@export_options
def search(
    query: tuple[str, ...], limit: int, export: Export | None, **filters: str | None
) -> None:
    """Full-text search, best first: words, "phrases", -exclusions, OR and parentheses.

    The fields are title:, site:, topic:, source: and group:.

    \b
    Examples:
      devtrends search C++ coroutines
      devtrends search '"borrow checker" -async' --since 30d
      devtrends search postgres OR sqlite --topic performance
    """
    now, config = Clock().now(), require_config()
    text = " ".join(query)
    wanted = replace(Filter.parse(filters, now, config), search=text)
    page = read_list(config, wanted, lambda conn: listing.search(conn, wanted, now, limit=limit))
    if export:
        export.print(page.items, FoundStory)
    elif page.items:
        print_stories(page.items, now, snippets=True)
    elif parse_query(text):
        say_nothing_found("stories", wanted)
    if page.searched_since:
        since = timestamp(page.searched_since)
        say(f"These words are so common that texts before {since} were not read.", err=True)
        say(f"Add a rarer word, or go further back with --until {since}", err=True)
