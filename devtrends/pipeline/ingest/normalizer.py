"""What a source's stored reply holds. It runs on the worker thread, and writes nothing."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime

from devtrends.model import Normalized
from devtrends.pipeline.roster import ConfiguredSource
from devtrends.pipeline.runtime import Runtime
from devtrends.sources.verdict import Part, read_part
from devtrends.store.article_pages import PageResult
from devtrends.store.fetches import Fetch

_OPTIONAL = (
    *("url", "title", "published_at", "content", "author", "tags"),
    *("score", "comments", "discussion_url"),
)
_KEPT_REJECTS = 10  # the rest are only counted


@dataclass(slots=True)
class ParseResult:
    """What one payload turned out to hold."""

    part: Part
    fields: Counter[str] = field(default_factory=Counter)  # how many items have each
    skip_hours: frozenset[int] = frozenset()
    dates: tuple[datetime, ...] = ()  # those of its items that could be true
    page: PageResult | None = None
    parser_hash: int | None = None
    new: int = 0
    edited: int = 0
    unread: int = 0  # items that the last reply had too; they are not in `fields` or `dates`


def normalize(
    runtime: Runtime, configured: ConfiguredSource, fetch: Fetch
) -> tuple[ParseResult, Normalized]:
    part, found = read_part(configured.source, fetch.payload)
    part = replace(
        part,
        error=part.error and runtime.message(part.error),
        rejects=[runtime.message(reject) for reject in part.rejects[:_KEPT_REJECTS]],
        unlisted_rejects=max(0, len(part.rejects) - _KEPT_REJECTS),
    )
    fields, parser_hash = count_fields(found), configured.parser_hash
    claimed = (m.published_at for m in found.mentions if m.published_at)
    dates = tuple(date for date in claimed if date.year > 1990)
    return ParseResult(part, fields, found.skip_hours, dates, parser_hash=parser_hash), found


def count_fields(found: Normalized) -> Counter[str]:
    counts = Counter(
        name
        for mention in found.mentions
        for name in _OPTIONAL
        if getattr(mention, name) not in (None, "", ())
    )
    # A post without a link of its own is given its discussion's.
    counts["url"] -= sum(m.url == m.discussion_url for m in found.mentions if m.url)
    for snapshot in found.snapshots:
        counts.update(snapshot.counts.keys())
        counts.update(["followers"] if snapshot.followers is not None else [])
    return +counts
