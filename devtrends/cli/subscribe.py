"""What `add` and `opml import` share: putting feeds in the configuration, each once."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from devtrends import sources
from devtrends.cli.output import say
from devtrends.config.edit import add_feeds, new_name
from devtrends.config.loading import parse_config
from devtrends.config.secrets import public_url
from devtrends.config.settings import Config, Url
from devtrends.sources.feed import Feed
from devtrends.sources.page import IndexPage
from devtrends.sources.sitemap import Sitemap
from devtrends.text.feed.opml import OpmlFeed

_ADDRESS = re.compile(r"\w+://(?:[^/?#]*@)?(?:www\.)?([^/?#]*)([^?#]*)([^#]*)", re.I)


def feeds_of(config: Config) -> dict[str, Feed]:
    return {name: source for name, source in config.sources.items() if isinstance(source, Feed)}


def followed(config: Config) -> dict[str, str]:
    """The name of each source that is given by a URL, by its identity."""
    return {
        identity(source.url, *getattr(source, "include", ())): name
        for name, source in config.sources.items()
        if isinstance(source, Feed | IndexPage | Sitemap)
    }


def identity(url: str, *sections: str) -> str:
    """What two spellings of one feed share. Unlike an article's key, it keeps every parameter."""
    match = _ADDRESS.match(url)
    address = f"{match[1].lower()}{match[2].rstrip('/')}{match[3]}" if match else url
    return " ".join([address, *sections]).strip()


def subscribe(
    path: Path,
    feeds: Iterable[OpmlFeed],
    name: str | None = None,
    options: Mapping[str, str] | None = None,
) -> Mapping[str, str]:
    """Add those that are not there yet, and say so. Returns their names and URLs."""
    section = (options or {}).get("include", "")

    def choose(text: str) -> dict[str, str]:
        config = parse_config(text, sources.source_class, sources.TYPE_NAMES, path=path)
        known = set(followed(config))
        taken = {name.lower() for name in config.sources}
        chosen = {}
        for feed in feeds:
            if identity(feed.url, section) not in known:
                known.add(identity(feed.url, section))
                source = (
                    name
                    if name and name not in config.sources
                    else new_name(feed.title, feed.url, taken)
                )
                taken.add(source.lower())
                chosen[source] = feed.url
        return chosen

    added = add_feeds(path, choose, options)
    for source, url in added.items():
        say(f"added {source}: {public_url(url)}")
        if warning := Feed(url=Url(url)).warning:
            say(f"{source}: {warning}", err=True)
    if added:
        say("A running daemon takes this up when it is reloaded (SIGHUP).")
    return added
