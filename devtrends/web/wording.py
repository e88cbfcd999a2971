"""Values as a reader sees them, in pages and feeds."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from devtrends.store.queries.filters import Item
from devtrends.text.urls import absolute

TITLE_LENGTH = 200  # a post without a title has its whole text for one

_CREDENTIALS = re.compile(r"^(https?://)[^/?#\\]*@", re.IGNORECASE)
# They would turn the words around the title too.
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_SPANS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))


def link(url: str | None) -> str | None:
    """The URL without user and password, or None unless it is http(s)."""
    url = absolute(url or "", "")
    return url and _CREDENTIALS.sub(r"\1", url)


def headline(item: Item) -> str:
    title = _DIRECTION_MARKS.sub("", item["title"][: 2 * TITLE_LENGTH]).strip()
    return shortened(title or link(item["url"]) or "(untitled)", TITLE_LENGTH)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def carriers(story: Item) -> list[Item]:
    """One mention for each source: its liveliest."""
    best: dict[str, Item] = {}
    for mention in story["mentions"]:
        known = best.setdefault(mention["source"], mention)
        if _liveliness(mention) > _liveliness(known):
            best[mention["source"]] = mention
    return sorted(best.values(), key=_liveliness, reverse=True)


def _liveliness(mention: Item) -> tuple[bool, int]:
    return bool(mention["discussion_url"]), (mention["score"] or 0) + (mention["comments"] or 0)


def highlighted(story: Item) -> Iterator[tuple[str, bool]]:
    """The snippet in pieces, and whether each is a match."""
    text, done = story["snippet"], 0
    for start, end in story["highlights"]:
        yield text[done:start], False
        yield text[start:end], True
        done = end
    yield text[done:], False


def ago(moment: datetime, now: datetime) -> str:
    seconds = (now - moment).total_seconds()
    for size, unit in _SPANS:
        if abs(seconds) >= size:
            span = f"{abs(seconds) // size:.0f}{unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "now"


def day(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{utc.day} {utc:%b}"


def number(value: float) -> str:
    return f"{round(value):,}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def size(count: int) -> str:
    return f"{count / 1e9:,.1f}\u00a0GB" if count >= 1e9 else f"{count / 1e6:,.0f}\u00a0MB"
