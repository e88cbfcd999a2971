"""The corpus of pages with their main text, as the extraction benchmark and trainer see it."""

import hashlib
import json
import lzma
import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "articles"
GROUPS = ("scrapinghub", "article", "documentation", "forum")


@dataclass(frozen=True)
class Page:
    url: str
    group: str
    body: bytes
    text: str
    title: str | None
    author: str | None
    date: str | None
    is_set_aside: bool  # a third of the hosts, which the weights have not seen


def read_pages(corpus: Path) -> Iterator[Page]:
    with lzma.open(corpus / "pages.jsonl.xz", "rt", encoding="utf-8") as lines:
        for page in map(json.loads, lines):
            yield Page(
                url=page["url"] or "",
                group="scrapinghub" if page["set"] == "scrapinghub" else page["kind"],
                body=page["html"].encode(errors="replace"),
                text=page["text"],
                title=page.get("title"),
                author=page.get("author"),
                date=page.get("date"),
                is_set_aside=is_set_aside(page["url"] or "", page["id"]),
            )


def is_set_aside(url: str, name: str = "") -> bool:
    """True of a third of all hosts. A page without an address goes by `name`."""
    host = (urlsplit(url).hostname or name).removeprefix("www.")
    return hashlib.sha256(host.encode()).digest()[0] % 3 == 0


def read_scorer(corpus: Path) -> SimpleNamespace:
    """The corpus's own `score`, `aggregate` and `shingles`."""
    return SimpleNamespace(**runpy.run_path(str(corpus / "score.py")))
