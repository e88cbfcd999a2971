"""Texts that many different articles have, and which therefore identify none of them."""

from collections.abc import Iterator, Sequence

from devtrends.analysis.duplicates.clues import Clues
from devtrends.analysis.duplicates.groups import index
from devtrends.text import titles

NOTICE_CHARACTERS = 1000  # cookie notices, paywalls and stock summaries are shorter than this
_SEVERAL = 3
_MANY = 6


def find(alike: Sequence[Clues]) -> Iterator[tuple[str, list[Clues]]]:
    """Among entries with one text, those for which it is boilerplate, by site ("" for all)."""
    if len(alike) < _SEVERAL:
        return
    is_notice = all(entry.text.size < NOTICE_CHARACTERS for entry in alike)
    if is_notice and _has_strangers(alike):
        yield "", list(alike)
        return
    for site, entries in index(alike, lambda entry: [entry.site]).items():
        # People retitle what they share, so links that lead to one page count once.
        pages = {entry.redirect or entry.url_hash: entry.title_words for entry in entries}
        enough = _SEVERAL if is_notice else _MANY
        # Each source may give an article a title of its own, but one source seldom gives it three.
        by_source = index(entries, lambda entry: {mention.source for mention in entry.mentions})
        is_reused = titles.count_different(pages.values(), enough) == enough
        if is_reused or any(map(_has_strangers, by_source.values())):
            yield site, entries


def editions(alike: Sequence[Clues]) -> list[Clues]:
    """Among entries with one text, those whose titles differ only in a version or part number."""
    series = {entry.id: titles.series(entry.title) for entry in alike}
    namesakes = index(alike, lambda entry: [series[entry.id][0]]).values()
    return [e for es in namesakes if len({series[e.id][1] for e in es} - {()}) > 1 for e in es]


def _has_strangers(entries: Sequence[Clues]) -> bool:
    """Do several different titles head this text, which has nothing to do with them?"""
    strangers = (entry.title_words for entry in entries if not entry.text.fits_title)
    return titles.count_different(strangers, _SEVERAL) == _SEVERAL
