"""`devtrends extract`."""

import asyncio
import sys
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from devtrends.cli.app import export_options, has_config, optional_config
from devtrends.cli.output import Export, say
from devtrends.cli.targets import NoFile, is_url, read_saved
from devtrends.clock import Clock
from devtrends.config.secrets import Secrets, public_url
from devtrends.config.settings import Config
from devtrends.model import Failure, Payload
from devtrends.output import timestamp
from devtrends.text import article
from devtrends.text.article import NoArticle
from devtrends.text.html import walls
from devtrends.text.html.markup import clean

if TYPE_CHECKING:
    from devtrends.net.http import Http

_SAVED_TYPES = {".md": "text/markdown", ".markdown": "text/markdown", ".txt": "text/plain"}


@dataclass(frozen=True)
class ExtractedTarget:
    """An article's fields, or else the error."""

    target: str
    text: str | None = None
    title: str | None = None
    author: str | None = None
    published_at: datetime | None = None
    language: str | None = None
    canonical_url: str | None = None
    links: tuple[str, ...] | None = None
    error: str | None = None


@click.command(
    epilog="""\b
Examples:
  devtrends extract https://go.dev/blog/go1.24
  devtrends extract --json saved/*.html | jq -r .title
"""
)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@export_options
def extract(targets: tuple[str, ...], export: Export | None) -> None:
    """Print the main text of URLs or saved files. Nothing is stored.

    It exits 1 if any target had no article.
    """
    config = optional_config() if has_config() or any(map(is_url, targets)) else Config()
    sys.exit(1 if asyncio.run(_extract_all(config, targets, export)) else 0)


async def _extract_all(config: Config, targets: tuple[str, ...], export: Export | None) -> int:
    """Print a result for each target, in order, and count the failures."""
    secrets, failures = Secrets(config), 0
    async with _client(config) if any(map(is_url, targets)) else nullcontext() as http:
        for target in targets:
            name = clean(public_url(target))
            try:
                page = await _load(target, http, config)
                found = article.extract(page.body, url=page.url, content_type=page.content_type)
                row = ExtractedTarget(name, **asdict(found))
            except (Failure, NoArticle) as error:
                failures += 1
                row = ExtractedTarget(name, error=clean(secrets.hide(str(error))))
            if export:
                export.print([row], ExtractedTarget)
            else:
                _print(row, is_alone=len(targets) == 1)
    return failures


def _client(config: Config) -> "Http":
    from devtrends.net.http import Http  # as slow to load as fifty saved pages are to read

    config.require("fetch.proxy")
    return Http(config.fetch, Clock())


async def _load(target: str, http: "Http | None", config: Config) -> Payload:
    return await _fetch(http, target) if http and is_url(target) else _read(target, config)


async def _fetch(http: "Http", url: str) -> Payload:
    from devtrends.net.http import Request

    accept = {"Accept": "text/html,*/*;q=0.8"}
    reply = await http.send(Request(url, headers=accept, trusted=True, refreshes=True))
    if not 200 <= reply.status < 300:
        wall = walls.wall(reply.body)
        raise NoArticle(f"HTTP {reply.status}" + (f", {wall}" if wall else ""))
    return reply.payload()


def _read(target: str, config: Config) -> Payload:
    try:
        body = read_saved(target, config)
    except NoFile as reason:
        raise NoArticle(f"neither an http(s) URL nor a readable file ({reason})") from None
    return Payload(body, content_type=_SAVED_TYPES.get(Path(target).suffix.lower(), ""))


def _print(row: ExtractedTarget, *, is_alone: bool) -> None:
    if row.error:
        say(f"{row.target}: {row.error}", err=True)
        return
    date = timestamp(row.published_at) if row.published_at else None
    byline = ", ".join(filter(None, (row.author, date)))
    heading = (None if is_alone else f"==> {row.target} <==", row.title, byline)
    say(
        "\n".join([*filter(None, heading), "", row.text or ""]).lstrip("\n") + "\n" * (not is_alone)
    )
