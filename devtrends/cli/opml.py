"""`devtrends opml`: move lists of feeds in and out."""

import sys
from typing import BinaryIO

import click

from devtrends.cli.app import config_path, require_config
from devtrends.cli.output import say
from devtrends.cli.subscribe import feeds_of, subscribe
from devtrends.config.secrets import Secrets, public_url
from devtrends.config.values import parse_url
from devtrends.model import DevtrendsError
from devtrends.text.feed.opml import MAX_BYTES, NotOpml, OpmlFeed, read_opml, write_opml


class _SharesOptions(click.Group):
    """Lets --config, which every command is given, also follow `import` or `export`."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if command := super().get_command(ctx, cmd_name):
            command.params += [option for option in self.params if option not in command.params]
        return command


@click.group(cls=_SharesOptions)
def opml() -> None:
    """Import or export a list of feeds.

    \b
    Examples:
      devtrends opml import subscriptions.opml
      devtrends opml export > devtrends.opml
    """


@opml.command("import")
@click.argument("file", type=click.File("rb"))
def import_(file: BinaryIO) -> None:
    """Add the feeds of FILE (- for standard input) that are not in the configuration yet.

    Nothing is fetched. The configuration keeps its comments and layout.
    """
    path, name = config_path(), getattr(file, "name", "-")
    try:
        found = read_opml(file.read(MAX_BYTES + 1))
    except NotOpml as error:
        raise DevtrendsError(f"{name}: {error}") from None
    feeds, problems = [], list(found.problems)
    for feed in found.feeds:
        try:
            feeds.append(OpmlFeed(feed.title, parse_url(feed.url)))
        except ValueError as error:
            problems.append(f"skipped {feed.title[:60]!r} ({public_url(feed.url)[:100]}): {error}")
    for problem in problems:
        say(f"{name}: {problem}", err=True)
    if problems and not feeds:
        raise DevtrendsError(f"{name}: no feed could be read")
    added = subscribe(path, feeds)
    say(f"{len(added)} added to {path}, {len(feeds) - len(added)} there already")


@opml.command()
def export() -> None:
    """Write the active feeds as OPML to standard output.

    A feed whose URL holds a credential, or anything read from ${NAME}, is left out.
    """
    config = require_config()
    secrets = Secrets(config)
    # Whatever was kept out of the file may be secret, though nothing in its name says so.
    substituted = [v.replace(" ", "%20") for v in config.variables.values() if len(v) >= 4]
    outlines = []
    for name, feed in feeds_of(config).items():
        if not feed.active:
            continue
        is_public = feed.url and feed.url == public_url(feed.url) == secrets.hide(feed.url)
        if is_public and not any(value in feed.url for value in substituted):
            outlines.append(OpmlFeed(name, feed.url))
        else:
            say(f"left out {name}: its URL may hold a secret", err=True)
    sys.stdout.buffer.write(write_opml(outlines).encode())
