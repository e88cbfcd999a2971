import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click
import orjson
from w3lib.encoding import html_encoding

from devtrends.analysis.topics import Classifier
from devtrends.cli.app import export_options, optional_config
from devtrends.cli.output import Export, say
from devtrends.config.settings import MB

_MAX_LINE = 32 * MB


@dataclass(frozen=True)
class Classified:
    topics: list[str]
    evidence: dict[str, list[str]]
    error: str | None


@click.command()
@export_options
def classify(export: Export | None) -> None:
    """Topics for JSON lines on standard input: a line out for each line in.

    Each line is an object with any of title, url, text and tags. It needs no database, and uses
    the configuration's [topics] if there is one. After a bad line it goes on, and exits 1.

    \b
    Example:
      echo '{"title": "Writing a DNS server in Go"}' | devtrends classify --json
    """
    classifier = Classifier(optional_config().topics)
    failed = False
    for number, line in enumerate(_lines(), 1):
        evidence, error = {}, None
        try:
            evidence = classifier.classify(**_story(line))
        except _BadLine as problem:
            failed, error = True, f"line {number}: {problem}"
            say(f"devtrends: {error}", err=True)
        if export:
            export.print([Classified(list(evidence), evidence, error)], Classified)
        else:
            say("; ".join(f"{topic} ({', '.join(why)})" for topic, why in evidence.items()) or "-")
        # Another program may be waiting for this answer before it writes the next line.
        sys.stdout.flush()
    if export:
        export.print([], Classified)  # the headings, if there was no line
    if failed:
        sys.exit(1)


class _BadLine(Exception):
    pass


def _lines() -> Iterator[str]:
    """Lines as they arrive. Of one that is too long, only enough to tell."""
    source = io.BufferedReader(sys.stdin.buffer)  # type: ignore[type-var]
    stream = io.TextIOWrapper(source, html_encoding(None, source.peek()), "replace")
    while line := stream.readline(_MAX_LINE + 1):
        yield line.removeprefix("\ufeff")
        while line and not line.endswith("\n"):
            line = stream.readline(_MAX_LINE)


def _story(line: str) -> dict[str, Any]:
    if len(line) > _MAX_LINE:
        raise _BadLine(f"longer than {_MAX_LINE // MB} MB")
    if not (text := line.strip()):
        return {"title": ""}
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise _BadLine(f"not JSON: {error.msg} at column {error.colno}") from None
    if not isinstance(value, dict):
        raise _BadLine('expected an object such as {"title": "...", "url": "..."}')
    given = {key.lower(): each for key, each in value.items() if each is not None}
    story = {key: given[key] for key in ("title", "url", "text", "tags") if key in given}
    if not story:
        raise _BadLine("expected at least one of title, url, text and tags")
    for key, each in story.items():
        if key != "tags" and not isinstance(each, str):
            raise _BadLine(f"{key}: expected a string")
    tags = story.get("tags", [])
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise _BadLine("tags: expected a list of strings")
    return {"title": ""} | story
