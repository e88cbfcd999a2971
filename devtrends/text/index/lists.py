"""Finds a page's lists of items: the links that repeat one shape and read like headlines."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from devtrends.text.index.cards import Card, find_card_stamps, find_cards
from devtrends.text.index.headlines import Headline
from devtrends.text.index.layout import Element, Layout, Zone
from devtrends.text.index.stamps import Stamp

_DATED = 0.6  # what a date adds to a headline's worth
_BENEATH = 0.3  # and an address beneath the page's own
_CREDIBLE = 0.9  # the mean worth of a list
_CREDIBLE_IF_SHORT = {1: 1.45, 2: 1.45, 3: 1.1, 4: 1.1, 5: 1.05}  # by its length


@dataclass(frozen=True, slots=True)
class ItemList:
    headlines: Sequence[Headline]
    cards: Sequence[Card]
    stamps: Sequence[Stamp | None]
    worth: float  # the mean of its headlines'

    @property
    def is_aside(self) -> bool:
        return self.headlines[0].link.zone is Zone.SIDE

    @property
    def weight(self) -> float:
        """Worth counts for more than length: an item has one headline, but many other links."""
        return float(self.worth**3 * len(self.headlines) ** 0.8 * (0.1 if self.is_aside else 1))


def find_lists(
    layout: Layout, headlines: Sequence[Headline], stamps: Sequence[Stamp], page_url: str
) -> list[ItemList]:
    """The main list, then the others of its kind. None of them, on a page that has only menus."""
    lists = [_measure(layout, group, stamps, page_url) for group in _groups(headlines)]
    lists.sort(key=lambda found: -found.weight)
    main = next(filter(_is_credible, lists), None)
    if main is None:
        return []
    chosen = [main]
    shapes = Counter(_url_shape(headline) for headline in main.headlines)
    taken = bytearray(len(layout.text) + 1)
    _take(taken, main)
    for other in lists:
        if other is not main and _is_akin(other, main, shapes, taken):
            chosen.append(other)
            _take(taken, other)
    return chosen


def _groups(headlines: Sequence[Headline]) -> list[list[Headline]]:
    looks = Counter(_first_class(e) for h in headlines for e in (h.link, *h.link.ancestors(1)))
    groups: defaultdict[object, dict[str, Headline]] = defaultdict(dict)
    for headline in headlines:
        link = headline.link
        names = map(_first_class, (link, *link.ancestors(1)))
        look = tuple(name if looks[name] > 2 else "" for name in names)
        groups[link.path, link.zone, look].setdefault(headline.url, headline)
    return [_best_of_each_parent(list(group.values())) for group in groups.values()]


def _best_of_each_parent(group: list[Headline]) -> list[Headline]:
    """Where most items bring a second link beside the first, such as "[pdf]", drop those."""
    by_parent: defaultdict[Element | None, list[Headline]] = defaultdict(list)
    for headline in group:
        by_parent[headline.link.parent].append(headline)
    best = {max(links, key=lambda h: h.worth).url for links in by_parent.values()}
    if len(by_parent) < 3:
        return group
    return [h for h in group if h.url in best or h.worth >= _CREDIBLE]


def _first_class(element: Element) -> str:
    return re.sub(r"\d+", "", next(iter(element.attribute("class").split()), ""))


def _measure(
    layout: Layout, group: Sequence[Headline], stamps: Sequence[Stamp], page_url: str
) -> ItemList:
    cards = find_cards(layout, [headline.link for headline in group])
    dates = find_card_stamps(stamps, cards, [headline.label for headline in group])
    folder = page_url.partition("?")[0].rstrip("/") + "/"
    if folder.count("/") < 4:  # the home page: its posts share a folder of their own
        folder += group[0].url.removeprefix(folder).partition("/")[0] + "/"
    worth = sum(
        h.worth + _DATED * bool(date) + _BENEATH * h.url.startswith(folder)
        for h, date in zip(group, dates, strict=True)
    )
    return ItemList(group, cards, dates, worth / len(group))


def _is_credible(found: ItemList) -> bool:
    size = len(found.headlines)
    if size == 1 and (found.is_aside or not found.stamps[0] or not found.headlines[0].is_heading):
        return False
    is_varied = 2 * len({headline.title for headline in found.headlines}) > size
    return is_varied and found.worth >= _CREDIBLE_IF_SHORT.get(size, _CREDIBLE)


def _is_akin(other: ItemList, main: ItemList, shapes: Counter[object], taken: bytearray) -> bool:
    """Whether a list has more of the same: featured posts, another column, an earlier year."""
    size = len(other.headlines)
    if other.is_aside > main.is_aside or other.worth < max(_CREDIBLE, 0.55 * main.worth):
        return False
    if 2 * sum(taken[headline.link.start] for headline in other.headlines) > size:
        return False  # these are the authors, sources or further reading of items already found
    if size > 1 and 2 * sum(1 in taken[c.root.start : c.root.end] for c in other.cards) > size:
        return False  # and these the headings over them
    if 2 * sum(_url_shape(headline) in shapes for headline in other.headlines) >= size:
        return True
    is_dated = 2 * sum(map(bool, other.stamps)) > size
    return is_dated and other.headlines[0].is_heading and other.worth >= 0.85 * main.worth


def _take(taken: bytearray, found: ItemList) -> None:
    for card in found.cards:
        taken[card.root.start : card.root.end] = b"\1" * (card.root.end - card.root.start)


def _url_shape(headline: Headline) -> object:
    """Equal for the posts of one site: their folder, or failing that their depth."""
    if headline.is_away:
        return "away", headline.is_heading, _first_class(headline.link)
    folders = re.split("[?#]", headline.url)[0].rstrip("/").split("/")[3:-1]
    return re.sub(r"\d+", "0", folders[0]) if len(folders) == 1 else len(folders)
