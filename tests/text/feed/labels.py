"""What the feed corpus's labels expect, beside what is read."""

from collections.abc import Iterator
from typing import Any

from devtrends.model import Failure, Payload
from devtrends.text.feed import read_feed


def labelled_values(body: bytes, label: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each labelled field of one file: its name, the expected value and ours."""
    try:
        mentions = read_feed(Payload(body)).mentions
    except Failure:
        mentions = ()
    if "entry_count" in label:
        yield "count", label["entry_count"], len(mentions)
    found: dict[str, Any] = {}
    for first in mentions[:1]:
        date = first.published_at and first.published_at.strftime("%Y-%m-%dT%H:%M:%SZ")
        found = {"title": first.title or None, "link": first.url, "published": date}
    for name in ("title", "link", "published"):
        if name in label.get("first_entry", {}):
            yield name, label["first_entry"][name], found.get(name, "no items")
