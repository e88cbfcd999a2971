"""What `top`, `search` and `entries` share: their filters, and how a story looks in a table."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

import click

from devtrends.cli.output import LinkCell, Note, print_table, say
from devtrends.store.queries.filters import MAX_LIMIT, Filter
from devtrends.store.queries.values import ListedEntry, RankedStory, Story
from devtrends.text.urls import site
from devtrends.wording import Titled, ago, headline

F = TypeVar("F", bound=Callable[..., None])

SOURCES_SHOWN = 4

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, MAX_LIMIT),
    metavar="N",
    default=20,
    show_default=True,
    help="How many stories.",
)


def filter_options(command: F) -> F:
    """The options that `Filter.parse` reads."""
    for name, metavar, description in (
        ("--min-sources", "N", "Only stories with this many independent sources."),
        ("--source", "NAME", "Only what this source carried."),
        ("--topic", "TOPIC", "Only this topic."),
        ("--until", "WHEN", "Before this time."),
        ("--since", "WHEN", "From this time: a duration such as 24h, or a date."),
    ):
        command = click.option(name, metavar=metavar, help=description)(command)
    return command


def print_stories(stories: Sequence[RankedStory], now: datetime, *, snippets: bool = False) -> None:
    def row(story: RankedStory) -> list[object]:
        notes = [Note(byline(story, story.sources))]
        if snippets and story.snippet:
            notes.append(Note(story.snippet, story.highlights))
        age = ago(story.dated_at, now).removesuffix(" ago")
        return [story.story, f"{story.score:.2f}", age, title_cell(story, notes)]

    print_table([">Story", ">Score", ">Age", "~Title"], map(row, stories))


def title_cell(item: Titled, notes: Sequence[Note] = ()) -> LinkCell:
    return LinkCell(headline(item), item.url, notes)


def byline(item: Story | ListedEntry, sources: Sequence[str]) -> str:
    """Such as "blog.rust-lang.org · hacker-news, lobsters · #rust #release"."""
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
