"""Disjoint sets of entries that honour splits and remember why each pair was joined."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from devtrends.analysis.duplicates.clues import Entry


class Kind(StrEnum):
    URL = "url"
    REDIRECT = "redirect"
    CANONICAL = "canonical"
    CONTENT = "content"
    SIMILAR = "similar"
    TITLE = "title"


@dataclass(frozen=True, slots=True)
class Reason:
    kind: Kind
    detail: str


@dataclass(eq=False, slots=True)
class Group:
    members: list[Entry]
    barred: set[int]  # entries split from a member
    marks: set[Hashable]  # two groups with a mark in common are known to be two articles
    longest: Entry | None  # the member with the most text


class Groups:
    def __init__(
        self, entries: Sequence[Entry], mute: set[int], splits: Iterable[tuple[int, int]] = ()
    ) -> None:
        """`mute` are the entries whose text says nothing about them."""
        self._of = {
            e.id: Group([e], set(), _marks(e), e if e.text.hash and e.id not in mute else None)
            for e in entries
        }
        for a, b in splits:
            self._of[a].barred.add(b)
            self._of[b].barred.add(a)
        self.reasons: dict[int, list[tuple[int, Reason]]] = defaultdict(list)

    def __getitem__(self, entry: Entry) -> Group:
        return self._of[entry.id]

    def all(self) -> list[Group]:
        return list(dict.fromkeys(self._of.values()))

    def join(self, a: Entry, b: Entry, reason: Reason) -> bool:
        """Whether they are now together."""
        small, large = sorted((self[a], self[b]), key=lambda group: len(group.members))
        if small is large:
            return True
        if any(member.id in large.barred for member in small.members):
            return False
        large.members += small.members
        large.barred |= small.barred
        large.marks |= small.marks
        large.longest = max(filter(None, (small.longest, large.longest)), key=length, default=None)
        self._of.update((member.id, large) for member in small.members)
        self.reasons[a.id].append((b.id, reason))
        self.reasons[b.id].append((a.id, reason))
        return True

    def join_all(self, entries: Iterable[Entry], reason: Reason) -> None:
        """Each joins the first, or where a split forbids that, the first that it may."""
        leaders: list[Entry] = []
        for entry in entries:
            if not any(self.join(entry, leader, reason) for leader in leaders):
                leaders.append(entry)


def length(entry: Entry) -> tuple[int, bytes]:
    return entry.text.size, entry.url_hash


def is_route(address: str) -> bool:
    """In a single-page application, a fragment like this is the whole address."""
    return "#!" in address or "#/" in address


def _marks(entry: Entry) -> set[Hashable]:
    """A source that reuses a title on one site has a series, and a page's routes are many pages."""
    marks: set[Hashable] = {
        (sighting.source, entry.site, title)
        for title, sightings in entry.sighted_titles.items()
        for sighting in sightings
        if not sighting.is_share
    }
    if entry.address and is_route(entry.address):
        marks.add(entry.address.partition("#")[0])
    return marks
