"""The part of a page that belongs to each item of a list, and its date and summary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from devtrends.text.index.headlines import count_words
from devtrends.text.index.layout import HEADINGS, Element, Layout, Zone, between
from devtrends.text.index.stamps import AGE, WRITTEN_DATE, Stamp

_MAX_CLIMB = 12
_COUNTER = re.compile(r"\d (?:points?|comments?|views?|votes?|likes?|min(?:ute)?s? read)\b", re.I)
_ADVERT = re.compile(
    r"\W*(?:ad|advert(?:isement)?|promoted|sponsor(?:ed)?(?: (?:post|content|by .{1,40}))?)"
    r"(?:\W*$|[]:)])",
    re.I,
)
_PLAIN_CLASS = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


@dataclass(frozen=True, slots=True)
class Card:
    """An item's own element, and the text on either side up to its neighbours."""

    root: Element
    before: int
    after: int


def find_cards(layout: Layout, marks: Sequence[Element]) -> list[Card]:
    """A card for each mark: the largest element around it that holds no other."""
    if len(marks) == 1:
        root = _lone_root(layout, marks[0])
        return [Card(root, root.start, root.end)]
    chains = []
    for number, mark in enumerate(marks):
        others = [*marks[max(0, number - 1) : number], *marks[number + 1 : number + 2]]
        own = [e for e in mark.ancestors(_MAX_CLIMB) if not any(map(e.holds, others))]
        chains.append([mark, *own])
    # An item that is alone under its month would else take the month's whole box.
    usual = Counter(map(len, chains)).most_common(1)[0][0]
    roots = [chain[:usual][-1] for chain in chains]
    ends = [0, *(root.end for root in roots)]
    starts = [*(root.start for root in roots[1:]), len(layout.text)]
    return [
        Card(root, max(end, (root.parent or root).start), min(start, (root.parent or root).end))
        for root, end, start in zip(roots, ends, starts, strict=False)
    ]


def _lone_root(layout: Layout, mark: Element) -> Element:
    root = mark
    for outer in mark.ancestors(4):
        is_long = outer.end - outer.start > mark.end - mark.start + 600
        has_others = sum(element.tag in HEADINGS for element in layout.inside(outer, 50)) > 1
        if root.tag in ("article", "li") or is_long or has_others:
            break
        root = outer
    return root


def find_card_stamps(
    stamps: Sequence[Stamp], cards: Sequence[Card], titles: Sequence[Element | None]
) -> list[Stamp | None]:
    """Each card's date. One within a title is what the item is about, not when it came."""

    def best(start: int, end: int, title: Element | None, order: int = 1) -> Stamp | None:
        found = [
            stamp
            for stamp in between(stamps, start, end, 20)[::order]
            if stamp.is_marked_up or not (title and title.start <= stamp.start < title.end)
        ]
        return min(found, key=lambda s: (s.date is None, not s.is_marked_up), default=None)

    own = [best(c.root.start, c.root.end, title) for c, title in zip(cards, titles, strict=True)]
    if 2 * sum(map(bool, own)) >= len(cards):
        return own
    # The dates stand between the cards. The list's two ends show to which side they belong.
    following = [best(card.root.end, card.after, None) for card in cards]
    preceding = [best(card.before, card.root.start, None, -1) for card in cards]
    beside = max(following, preceding, key=lambda side: sum(map(bool, side)))
    is_ambiguous = following[-1] and preceding[0] and following[-1] is not preceding[0]
    if is_ambiguous and _gap(preceding[0], cards[0].root) < _gap(following[-1], cards[-1].root):
        beside = preceding
    return beside if 2 * sum(map(bool, beside)) > len(cards) else own


def _gap(stamp: Stamp | None, root: Element) -> int:
    return max(root.start - stamp.end, stamp.start - root.end) if stamp else 0


def summary(layout: Layout, card: Card, title: Element) -> str:
    """The card's first line of prose. Ages and counters are left out, as they never stay put."""
    is_open = card.root.tag in HEADINGS or card.root.tag in ("p", "dt")  # its text follows it
    for line in between(
        layout.lines, card.root.start, card.after if is_open else card.root.end, 30
    ):
        if line.start < title.end and title.start < line.end:
            continue
        text = layout.says(line)
        is_byline = len(text) < 120 and any(p.search(text) for p in (AGE, WRITTEN_DATE, _COUNTER))
        is_links = 2 * line.linked > len(text) and not text.endswith((".", "…", "!", "?"))
        is_links &= not any(e.tag == "a" and e.holds(title) for e in line.owner.ancestors(6))
        is_prose = count_words(text) >= (4 if line.owner.tag == "p" else 8)
        if is_prose and not is_byline and not is_links and line.owner.zone is not Zone.CHROME:
            return text
    return ""


def is_advert(layout: Layout, card: Card) -> bool:
    lines = between(layout.lines, card.root.start, card.root.end, 10)
    return any(_ADVERT.match(layout.text, line.start, line.end) for line in lines)


def selector(roots: Sequence[Element]) -> str:
    """CSS for these elements, as it could be given to `items`."""
    steps = [_step(roots)]
    while len(steps) < 3 and "." not in steps[0] and all(root.parent for root in roots):
        roots = [root.parent for root in roots if root.parent]
        steps.insert(0, _step(roots))
    return " > ".join(steps)


def _step(elements: Sequence[Element]) -> str:
    classes = [element.attribute("class").split()[:20] for element in dict.fromkeys(elements)]
    shared = (n for n in classes[0] if _PLAIN_CLASS.fullmatch(n) and all(n in c for c in classes))
    return ".".join([elements[0].tag, *list(shared)[:2]])
