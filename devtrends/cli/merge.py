"""`devtrends merge`: make a join that was missed."""

import click

from devtrends.cli.app import json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories.corrections import merge_events, merge_stories
from devtrends.store.queries.filters import MAX_ID

_ID = click.IntRange(0, MAX_ID)


@click.command(epilog="Example: devtrends merge 1240 1263 --event")
@click.argument("one", metavar="A", type=_ID)
@click.argument("other", metavar="B", type=_ID)
@click.option("--event", is_flag=True, help="Keep them two stories, of one event.")
@json_option
def merge(one: int, other: int, event: bool, as_json: bool) -> None:
    """Make two stories one, for good, or put them in one event.

    A and B are ids of stories or of their entries, as `devtrends top` and `devtrends show` list
    them. With --event, the other stories of their events come along. `devtrends split` undoes it.
    """
    config = require_config()
    if event:
        joined = with_database(
            config, lambda db: merge_events(Runtime(config, db, Clock()), one, other)
        )
        row = vars(joined)
        line = f"Event {joined.event} now has stories {', '.join(map(str, joined.stories))}."
    else:
        story = with_database(
            config, lambda db: merge_stories(Runtime(config, db, Clock()), one, other)
        )
        row, entries = vars(story), ", ".join(map(str, story.entries))
        line = f"Entries {entries} are now story {story.story}: {story.title}"
    if as_json:
        print_json([row])
    else:
        say(line)
