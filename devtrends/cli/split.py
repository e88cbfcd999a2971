"""`devtrends split`: undo a wrong join."""

from contextlib import closing

import click

from devtrends.analysis.topics import Classifier
from devtrends.cli.app import json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.model import Json
from devtrends.pipeline.stories import dedup
from devtrends.pipeline.stories.rebuild import classify
from devtrends.pipeline.worker import Worker
from devtrends.store import evidence
from devtrends.store.postgres.database import Database


@click.command(epilog="Example: devtrends split 1240")
@click.argument("entry_id", metavar="ID", type=click.IntRange(0, 2**63 - 1))
@json_option
def split(entry_id: int, as_json: bool) -> None:
    """Take an entry out of its story, for good.

    ID is the entry's, as `devtrends show` lists them. A story goes by the id of its lowest entry,
    so a story's id takes out that one entry and leaves the others together.
    """
    config = require_config()
    classifier = Classifier(config.topics)

    async def part(db: Database) -> Json:
        with closing(Worker()) as worker:
            async with db.write() as conn:
                before = await evidence.members(conn, entry_id)
                touched = await dedup.split(conn, worker, entry_id)
                await evidence.mark_stale(conn, touched)
                await classify(conn, worker, classifier, touched)
                own = next(m for m in await evidence.members(conn, entry_id) if m["id"] == entry_id)
        return {
            "entry": entry_id,
            "title": own["title"],
            "story": own["story_id"],
            "split_from": sorted(member["id"] for member in before if member["id"] != entry_id),
        }

    result = with_database(config, part)
    if as_json:
        print_json([result])
        return
    others = result["split_from"]
    noun = "entry" if len(others) == 1 else "entries"
    say(f"Entry {entry_id} is now story {result['story']}: {result['title']}")
    say(f"It will never again join {noun} {', '.join(map(str, others))}.")
    if len(others) > 1 and entry_id < others[0]:
        say(
            f"{entry_id} was also the story's id, but split takes out one entry at a time: "
            f"`devtrends show {others[0]}` lists the rest."
        )
