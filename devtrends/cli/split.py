"""`devtrends split`: undo a wrong join."""

import click

from devtrends.cli.app import json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories.corrections import Parted, PartedFromEvent, split_entry, split_event
from devtrends.store.queries.filters import MAX_ID


@click.command(epilog="Example: devtrends split 1240")
@click.argument("entry_id", metavar="ID", type=click.IntRange(0, MAX_ID))
@click.option("--event", is_flag=True, help="Take its whole story out of its event instead.")
@json_option
def split(entry_id: int, event: bool, as_json: bool) -> None:
    """Take an entry out of its story, or a story out of its event, for good.

    ID is the entry's, as `devtrends show` lists them. A story goes by the id of its lowest entry,
    so a story's id takes out that one entry and leaves the others together.
    """
    config = require_config()
    parted: Parted | PartedFromEvent
    if event:
        parted = with_database(
            config, lambda db: split_event(Runtime(config, db, Clock()), entry_id)
        )
    else:
        parted = with_database(
            config, lambda db: split_entry(Runtime(config, db, Clock()), entry_id)
        )
    if as_json:
        print_json([vars(parted)])
        return
    others = parted.split_from
    listed = ", ".join(map(str, others))
    if isinstance(parted, PartedFromEvent):
        say(f"Story {parted.story} has left its event: {parted.title}")
        say(f"It will never again join {'story' if len(others) == 1 else 'stories'} {listed}.")
        return
    say(f"Entry {entry_id} is now story {parted.story}: {parted.title}")
    say(f"It will never again join {'entry' if len(others) == 1 else 'entries'} {listed}.")
    if len(others) > 1 and entry_id < others[0]:
        say(
            f"{entry_id} was also the story's id, but split takes out one entry at a time: "
            f"`devtrends show {others[0]}` lists the rest."
        )
