"""The posts whose events are labelled, and which half of them may be learned from."""

import json
import lzma
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path
from typing import NamedTuple

# Each is four days of 2020. Nothing near a reported window is learned from or tuned on.
TUNING = ("01-20", "03-15", "06-21", "09-14", "11-10")
REPORTED = ("02-17", "04-27", "08-03", "10-23", "12-07")
WINDOW = timedelta(days=4)


class LabelledPost(NamedTuple):
    id: str
    site: str
    posted: datetime
    url: str
    title: str
    event: str | None
    is_unsure: bool


def read_labelled(path: Path) -> list[LabelledPost]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as lines:
        return [
            LabelledPost(
                post.get("id", post["url"]),
                post.get("site", "outlets"),
                datetime.fromisoformat(post["posted"]),
                unescape(post["url"]),
                unescape(post["title"]),
                post.get("event"),
                post.get("unsure", False),
            )
            for post in map(json.loads, lines)
        ]


def start_of(window: str) -> datetime:
    return datetime.fromisoformat(f"2020-{window}").replace(tzinfo=UTC)


def is_in(window: str, moment: datetime, margin: timedelta = timedelta()) -> bool:
    return -margin <= moment - start_of(window) < WINDOW + margin
