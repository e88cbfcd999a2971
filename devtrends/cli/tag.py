"""`devtrends tag`: correct a story's topics."""

from contextlib import closing

import click

from devtrends.analysis.search.conditions import Named
from devtrends.analysis.search.rules import Rules
from devtrends.analysis.topics import Classifier
from devtrends.cli.app import json_option, require_config, with_database
from devtrends.cli.output import print_json, say
from devtrends.clock import Clock
from devtrends.model import ConfigError
from devtrends.pipeline.stories.tagging import correct_topics
from devtrends.pipeline.worker import Worker
from devtrends.store.postgres.database import Database
from devtrends.store.queries.filters import MAX_ID
from devtrends.store.queries.values import WholeStory
from devtrends.store.queries.whole_story import whole_story
from devtrends.wording import headline


@click.command(epilog="Example: devtrends tag 1240 --add databases --remove rust")
@click.argument("entry_id", metavar="ID", type=click.IntRange(0, MAX_ID))
@click.option("--add", multiple=True, metavar="TOPIC", help="A topic that it has from now on.")
@click.option("--remove", multiple=True, metavar="TOPIC", help="A topic that it never has again.")
@json_option
def tag(entry_id: int, add: tuple[str, ...], remove: tuple[str, ...], as_json: bool) -> None:
    """Give a story a topic, or take one away, for good.

    ID is a story's, or that of any of its entries. A later `tag` overrules an earlier one.
    """
    config, now = require_config(), Clock().now()
    classifier = Classifier(config.topics)
    known = {topic.lower(): topic for topic in classifier.topics}
    for name in add:  # a topic that has left the configuration can still be removed
        if problem := Rules.of(config).unknown(Named("topic", name), ()):
            raise ConfigError(f"{problem}\nA new topic needs a line under [topics]: {name} = []")
    added, removed = ([known.get(name.lower(), name) for name in names] for names in (add, remove))
    if not (added or removed) or set(added) & set(removed):
        raise click.UsageError("Give each topic to either --add or --remove.")
    topics = dict.fromkeys(added, True) | dict.fromkeys(removed, False)

    async def correct(db: Database) -> WholeStory:
        with closing(Worker()) as worker:
            async with db.write() as conn:
                before = await whole_story(conn, entry_id, now)
                for name in set(removed).difference(before.topics if before else ()):
                    if problem := Rules.of(config).unknown(Named("topic", name), ()):
                        raise ConfigError(problem)
                await correct_topics(conn, worker, classifier, entry_id, topics, now)
                story = await whole_story(conn, entry_id, now)
        assert story is not None
        return story

    story = with_database(config, correct)
    if as_json:
        print_json([{"story": story.story, "title": story.title, "topics": story.topics}])
    else:
        say(f"Story {story.story}: {headline(story)}")
        say(f"Topics: {', '.join(story.topics) or 'none'}")
