import shutil
import sys
import textwrap
from datetime import datetime

import click

from devtrends.analysis.search.rules import Rules
from devtrends.cli.app import json_option, require_config, with_connection
from devtrends.cli.lists import title_cell
from devtrends.cli.output import LinkCell, Note, print_json, print_table, say
from devtrends.clock import Clock
from devtrends.model import DevtrendsError
from devtrends.output import timestamp
from devtrends.store.queries.values import CountedVote, Entry, StoryMention, WholeStory
from devtrends.store.queries.whole_story import whole_story
from devtrends.wording import VOTE_FACTORS, ago, headline


@click.command(epilog="Example: devtrends show 1234")
@click.argument("entry_id", metavar="ID", type=int)
@json_option
def show(entry_id: int, as_json: bool) -> None:
    """One story: its text, its mentions, and why it was joined, tagged and ranked.

    ID is a story's, or that of any of its entries.
    """
    now = Clock().now()
    config = require_config()
    rules = Rules.of(config)
    story = with_connection(config, lambda conn: whole_story(conn, entry_id, now, rules=rules))
    if story is None:
        raise DevtrendsError(f"no story or entry has the id {entry_id}; `devtrends top` lists some")
    if as_json:
        print_json([story])
        return
    back = f" · first posted {timestamp(story.first_dated_at)}" if story.first_dated_at else ""
    about = Note(f"story {story.story} · {timestamp(story.dated_at)}{back}")
    print_table(["~Title"], [[title_cell(story, [about])]], headings=False)
    if story.url:
        say(story.url)
    for name in story.muted:
        say(f"Muted by the rule {name}: {config.mute[name]}")
    event = [_print_event] if story.event else []
    for print_part in (_print_mentions, _print_entries, *event, _print_topics, _print_score):
        say()
        print_part(story, now)
    say()
    _print_text(str(story.text) or "No text was extracted.")


def _print_mentions(story: WholeStory, now: datetime) -> None:
    def row(mention: StoryMention) -> list[object]:
        facts = [f"by {mention.author}"] if mention.author else []
        for count, unit in ((mention.score, "points"), (mention.comments, "comments")):
            if count is not None:
                facts.append(f"{count} {unit}")
        notes = [" · ".join(facts + [f"#{tag}" for tag in mention.tags])]
        notes.append(mention.discussion_url or "")
        link = mention.discussion_url or mention.url
        title = LinkCell(headline(mention), link, [Note(note) for note in notes if note])
        return [mention.entry, mention.source, ago(mention.dated_at, now), title]

    print_table([">Entry", "~Source", ">When", "~Mention"], map(row, story.mentions))


def _print_entries(story: WholeStory, now: datetime) -> None:
    joins = {join.entry: join for join in story.joins}

    def row(entry: Entry) -> list[object]:
        why = ["a duplicate" if entry.is_duplicate else "the original"]
        if join := joins.get(entry.id):
            why = [f"joined to entry {join.other} ({join.kind}): {join.detail}"]
        if len(entry.mentions) > 1:
            why.append(f"{len(entry.mentions)} mentions share this link")
        if entry.extraction_error:
            why.append(f"no page text: {entry.extraction_error}")
        link = LinkCell(entry.url or "(no link)", entry.url, [Note(line) for line in why])
        return [entry.id, entry.extraction_status, link]

    print_table([">Entry", "Status", "~Link, and why it is here"], map(row, story.entries))


def _print_event(story: WholeStory, now: datetime) -> None:
    why = {j.story: [Note(f"with story {j.other}: {j.reason}")] for j in story.event_joins}
    rows = (
        [each.story, ago(each.dated_at, now), title_cell(each, why.get(each.story, []))]
        for each in (story, *story.coverage)
    )
    print_table([">Story", ">When", f"~In event {story.event}, and why"], rows)


def _print_topics(story: WholeStory, now: datetime) -> None:
    rows = [[topic, "; ".join(why)] for topic, why in story.topic_evidence.items()]
    print_table(["Topic", "~Evidence"], rows or [["none", "nothing points clearly to a topic"]])


def _print_score(story: WholeStory, now: datetime) -> None:
    def row(vote: CountedVote) -> list[object]:
        engagement = "not counted"
        if vote.engagement is not None and vote.usual is not None:
            engagement = f"{vote.engagement:.0f}, usually {vote.usual:.0f}"
        factors = (
            f"{factor:.3g}" for factor in (vote.weight, vote.freshness, vote.value, vote.crowding)
        )
        return [vote.source, engagement, ago(vote.dated_at, now), *factors]

    ranking = story.ranking
    columns = [
        "~Counted source",
        "~Engagement",
        ">When",
        ">Weight",
        ">Freshness",
        ">Vote",
        ">Crowding",
    ]
    print_table(columns, map(row, ranking.votes))
    for name, meaning in VOTE_FACTORS.items():
        say(f"{name}: {meaning}")
    total = sum(vote.value for vote in ranking.votes)
    place = f", number {ranking.rank} in top" if ranking.rank else ""
    working = f"votes {total:.3g} × crowding {ranking.crowding:.3g}"
    say(f"Score {story.score:.3g} = {working}{place}")


def _print_text(text: str) -> None:
    """Prose is wrapped for a terminal. Code and tables keep their lines."""
    width = min(shutil.get_terminal_size().columns, 100)
    fence = ""
    for line in text.split("\n"):
        if fence or line.startswith(("```", "|")) or not sys.stdout.isatty():
            say(line)
        else:
            say(textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False))
        if fence:
            fence = "" if line == fence else fence
        elif line.startswith("```"):
            fence = line[: len(line) - len(line.lstrip("`"))]
