"""What `top`, `search` and `entries` share: their filters, and how a story looks in a table."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from difflib import get_close_matches
from typing import Any, TypeVar

import click

from devtrends.cli.app import with_connection
from devtrends.cli.output import LinkCell, Note, print_table, say
from devtrends.config.settings import Config
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import MAX_LIMIT, Filter
from devtrends.store.queries.selection import hints
from devtrends.store.queries.values import ListedEntry, RankedEvent, RankedStory, Story
from devtrends.text.urls import site
from devtrends.wording import Titled, age, ago, headline

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., None])

SOURCES_SHOWN = COVERAGE_SHOWN = 4
_OTHER_TITLE = 300  # characters; a post's title can be its whole text
_LIST: dict[str, Any] = {"multiple": True, "callback": lambda ctx, option, names: ",".join(names)}

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, MAX_LIMIT),
    metavar="N",
    default=20,
    show_default=True,
    help="How many stories.",
)


# An exclusion looks like an option, and the h of -haskell like -h.
QUERY_ARGUMENTS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def _query_words(ctx: click.Context, _: click.Parameter, words: tuple[str, ...]) -> tuple[str, ...]:
    """`--force` may well be a query, but `--topci` is not."""
    if words == ("-h",):
        say(ctx.get_help())
        ctx.exit()
    options = [name for param in ctx.command.params for name in param.opts]
    for word in words:
        name = word.partition("=")[0]
        is_unknown_option = name.startswith("--") and name not in options
        if is_unknown_option and (similar := get_close_matches(name[:40], options, 1, 0.8)):
            raise click.NoSuchOption(name, possibilities=similar)
    return words


query_argument = click.argument("query", nargs=-1, required=True, callback=_query_words)
query_option = click.option("--query", "q", metavar="QUERY", help="Only what this search finds.")
muted_option = click.option(
    "--muted", is_flag=True, flag_value="true", default=None, help="Include muted stories."
)


def filter_options(command: F) -> F:
    """The options that `Filter.parse` reads."""
    for name, metavar, description, settings in (
        ("--min-sources", "N", "Only stories with this many independent sources.", {}),
        ("--source", "NAME", "Only what this source carried. Repeat it for any of several.", _LIST),
        ("--topic", "TOPIC", "Only this topic. Repeat it for any of several.", _LIST),
        ("--until", "WHEN", "Before this time.", {}),
        ("--since", "WHEN", "From this time: a duration such as 24h, or a date.", {}),
    ):
        command = click.option(name, metavar=metavar, help=description, **settings)(command)
    return command


async def say_hints(conn: Connection, wanted: Filter) -> None:
    for hint in await hints(conn, wanted):
        say(hint, err=True)


def read_list(config: Config, wanted: Filter, read: Callable[[Connection], Awaitable[T]]) -> T:
    """Says first what in the filter was probably not meant."""

    async def hinted(conn: Connection) -> T:
        await say_hints(conn, wanted)
        return await read(conn)

    return with_connection(config, hinted)


def print_stories(stories: Sequence[RankedStory], now: datetime, *, snippets: bool = False) -> None:
    def row(story: RankedStory) -> list[object]:
        carriers = [
            m.source if m.score is None else f"{m.source} {m.score:,}" for m in story.carriers
        ]
        back = f" · first posted {ago(story.first_dated_at, now)}" if story.first_dated_at else ""
        notes = [Note(byline(story, carriers) + back)]
        if other := story.other_title:
            lead = f"{other.source}: "
            spans = [(len(lead) + start, len(lead) + end) for start, end in other.highlights]
            notes.append(Note(lead + other.title[:_OTHER_TITLE], spans))
        if snippets and story.snippet:
            notes.append(Note(story.snippet, story.highlights))
        coverage = story.coverage if isinstance(story, RankedEvent) else []
        notes += [Note(f"+ {headline(s, 100)} [{s.story}]") for s in coverage[:COVERAGE_SHOWN]]
        if more := len(coverage[COVERAGE_SHOWN:]):
            notes.append(Note(f"+ {more} more: devtrends show {story.story}"))
        return [
            story.story,
            f"{story.score:.3f}",
            age(story.dated_at, now),
            title_cell(story, notes),
        ]

    print_table([">Story", ">Score", ">Age", "~Title"], map(row, stories))


def title_cell(item: Titled, notes: Sequence[Note] = ()) -> LinkCell:
    return LinkCell(headline(item), item.url, notes)


def byline(item: Story | ListedEntry, sources: Sequence[str]) -> str:
    """Such as "blog.rust-lang.org · hacker-news 412, lobsters 37 · #rust #release"."""
    carriers = ", ".join(sources[:SOURCES_SHOWN])
    if len(sources) > SOURCES_SHOWN:
        carriers += f" +{len(sources) - SOURCES_SHOWN}"
    topics = " ".join(f"#{topic}" for topic in item.topics)
    return " · ".join(filter(None, (site(item.url or ""), carriers, topics)))


def say_nothing_found(what: str, wanted: Filter) -> None:
    if wanted == Filter():
        say(f"No {what} yet. `devtrends run --once` polls the sources.", err=True)
    else:
        say(f"No {what} match.", err=True)
    if what == "stories" and wanted.rules.mutes and not wanted.muted:
        say("--muted includes those that [mute] hides.", err=True)
