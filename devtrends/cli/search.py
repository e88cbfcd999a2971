from dataclasses import replace
from difflib import get_close_matches

import click

from devtrends.analysis.search.query import parse_query
from devtrends.cli.app import json_option, require_config
from devtrends.cli.lists import (
    filter_options,
    limit_option,
    muted_option,
    print_stories,
    read_list,
    say_nothing_found,
)
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.output import timestamp
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter


# An exclusion looks like an option, and the h of -haskell like -h.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@filter_options
@muted_option
@limit_option
@json_option
def search(query: tuple[str, ...], limit: int, as_json: bool, **filters: str | None) -> None:
    """Full-text search, best first: words, "phrases", -exclusions, OR and parentheses.

    The fields are title:, site:, topic:, source: and group:.

    \b
    Examples:
      devtrends search C++ coroutines
      devtrends search '"borrow checker" -async' --since 30d
      devtrends search postgres OR sqlite --topic performance
    """
    if query == ("-h",):
        say(click.get_current_context().get_help())
        return
    _refuse_misspelt_options(query)
    now, config = Clock().now(), require_config()
    text = " ".join(query)
    wanted = replace(Filter.parse(filters, now, config), search=text)
    page = read_list(config, wanted, lambda conn: listing.search(conn, wanted, now, limit=limit))
    if as_json:
        print_json(page.items)
    elif page.items:
        print_stories(page.items, now, snippets=True)
    elif parse_query(text):
        say_nothing_found("stories", wanted)
    if page.searched_since:
        since = timestamp(page.searched_since)
        say(f"These words are so common that texts before {since} were not read.", err=True)
        say(f"Add a rarer word, or go further back with --until {since}", err=True)


def _refuse_misspelt_options(words: tuple[str, ...]) -> None:
    """`--force` may well be a query, but `--topci` is not."""
    options = [name for param in search.params for name in param.opts]
    for word in words:
        name = word.partition("=")[0]
        is_unknown_option = name.startswith("--") and name not in options
        if is_unknown_option and (similar := get_close_matches(name[:40], options, 1, 0.8)):
            raise click.NoSuchOption(name, possibilities=similar)
