import codecs
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import click
import orjson

from devtrends.analysis.topics import Classifier
from devtrends.cli.app import json_option, optional_config
from devtrends.cli.output import print_json, say
from devtrends.config.settings import MB
from devtrends.text.charset import decode

_MAX_LINE = 32 * MB


@click.command()
@json_option
def classify(as_json: bool) -> None:
    """Topics for JSON lines on standard input: a line out for each line in.

    Each line is an object with any of title, url, text and tags. It needs no database, and uses
    the configuration's [topics] if there is one. After a bad line it goes on, and exits 1.

    \b
    Example:
      echo '{"title": "Writing a DNS server in Go"}' | devtrends classify --json
    """
    classifier = Classifier(optional_config().topics)
    failed = False
    for number, line in enumerate(_lines(sys.stdin.buffer), 1):
        evidence, error = {}, None
        try:
            evidence = classifier.classify(**_story(line))
        except _BadLine as problem:
            failed, error = True, f"line {number}: {problem}"
            say(f"devtrends: {error}", err=True)
        if as_json:
            print_json([{"topics": list(evidence), "evidence": evidence, "error": error}])
        else:
            say("; ".join(f"{topic} ({', '.join(why)})" for topic, why in evidence.items()) or "-")
        # Another program may be waiting for this answer before it writes the next line.
        sys.stdout.flush()
    if failed:
        sys.exit(1)


class _BadLine(Exception):
    pass


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """Lines as they arrive. Of one that is too long, only enough to tell."""
    line = stream.readline(_MAX_LINE + 1)
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell writes
        yield from decode(line + stream.read()).encode().splitlines()
        return
    while line:
        # Old Mac files end their lines with a bare CR.
        yield from line.splitlines() if len(line) <= _MAX_LINE else [line]
        while line and not line.endswith(b"\n"):
            line = stream.readline(_MAX_LINE)
        line = stream.readline(_MAX_LINE + 1)


def _story(line: bytes) -> dict[str, Any]:
    if len(line) > _MAX_LINE:
        raise _BadLine(f"longer than {_MAX_LINE // MB} MB")
    if not (text := decode(line, "application/json").strip()):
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
