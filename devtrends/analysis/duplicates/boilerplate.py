"""Texts that many different articles have, and which therefore identify none of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from devtrends.analysis.duplicates.clues import Entry
from devtrends.text import titles

NOTICE_CHARACTERS = 1000  # cookie notices, paywalls and stock summaries are shorter than this
_SEVERAL = 3
_MANY = 6


def find(alike: Sequence[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """Among entries with one text, those for which it is boilerplate, by site ("" for all)."""
    if len(alike) < _SEVERAL:
        return
    is_notice = all(entry.text.size < NOTICE_CHARACTERS for entry in alike)
    if is_notice and _has_strangers(alike):
        yield "", list(alike)
        return
    by_site = defaultdict(list)
    for entry in alike:
        by_site[entry.site].append(entry)
    for site, entries in by_site.items():
        # People retitle what they share, so links that lead to one page count once.
        pages = {entry.redirect or entry.url_hash: entry.title_words for entry in entries}
        enough = _SEVERAL if is_notice else _MANY
        if titles.count_different(pages.values(), enough) == enough or any(
            map(_has_strangers, _by_source(entries))
        ):
            yield site, entries


def editions(alike: Sequence[Entry]) -> list[Entry]:
    """Among entries with one text, those whose titles differ only in a version or part number."""
    by_name = defaultdict(list)
    for entry in alike:
        name, numbers = titles.series(entry.title)
        by_name[name].append((numbers, entry))
    return [
        entry
        for members in by_name.values()
        if len({numbers for numbers, _ in members if numbers}) > 1
        for _, entry in members
    ]


def _by_source(entries: Sequence[Entry]) -> Iterable[list[Entry]]:
    """Each source may give an article a title of its own, but one source seldom gives it three."""
    listed = defaultdict(list)
    for entry in entries:
        for source in {sighting.source for sighting in entry.sightings}:
            listed[source].append(entry)
    return listed.values()


def _has_strangers(entries: Sequence[Entry]) -> bool:
    """Do several different titles head this text, which has nothing to do with them?"""
    strangers = (entry.title_words for entry in entries if not entry.text.fits_title)
    return titles.count_different(strangers, _SEVERAL) == _SEVERAL
