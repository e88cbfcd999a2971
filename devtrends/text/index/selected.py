"""Items by the operator's CSS selectors. What no selector names is guessed within each item."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from devtrends.model import Extent, Mention
from devtrends.text.dates import parse_date
from devtrends.text.feed.values import link as resolve
from devtrends.text.index.layout import Element, Layout
from devtrends.text.index.stamps import marked_date, written_date


def is_selector(text: str) -> bool:
    try:
        return bool(text.strip()) and LexborHTMLParser("<p>").css(text) is not None
    except SelectolaxError:
        return False


class FieldSelectors:
    """Each selector runs once over the page, however many items ask for it."""

    def __init__(self, layout: Layout, fields: Mapping[str, str], base: str) -> None:
        self._layout, self._base = layout, base
        self._by_node = {element.node.mem_id: element for element in layout.elements}
        self._matches = {name: self.select(css) for name, css in fields.items()}

    def select(self, css: str) -> list[Element]:
        nodes = self._layout.elements[0].node.css(css)
        found = {self._by_node[n.mem_id] for n in nodes if n.mem_id in self._by_node}
        return sorted(found, key=lambda element: element.index)

    def field(self, name: str, root: Element) -> Element | None:
        matches = self._matches.get(name, ())
        first = bisect_left(matches, root.index, key=lambda element: element.index)
        return next((e for e in matches[first : first + 1] if root.holds(e)), None)

    def link(self, element: Element) -> str | None:
        """The address of the element, or of the link in it or around it."""
        near = (*self._layout.inside(element), *element.ancestors(3))
        href = next(filter(None, (e.attribute("href") for e in near)), None)
        return resolve(href, self._base)

    def apply(self, guess: Mention, root: Element) -> Mention:
        """A named field takes the place of the guess, even where it matches nothing."""
        for name in self._matches:
            element = self.field(name, root)
            text = self._layout.says(element) if element else ""
            if name == "url":
                guess = replace(guess, url=self.link(element) if element else None)
            elif name == "title":
                guess = replace(guess, title=text)
            elif name == "published_at":
                guess = replace(guess, published_at=self._date(element) if element else None)
            elif name == "author":
                guess = replace(guess, author=text or None)
            elif element:
                extent = Extent.CONTENT if name == "content" else Extent.SUMMARY
                guess = replace(guess, content=element.node.html or "", is_html=True, extent=extent)
        return guess

    def _date(self, element: Element) -> datetime | None:
        marked = next(filter(None, map(marked_date, self._layout.inside(element, 20))), None)
        text = self._layout.says(element)
        return marked or written_date(text) or parse_date(text)


def outermost(elements: Sequence[Element]) -> Iterator[Element]:
    """Items do not nest, or each level would hold the text of all below it."""
    last = -1
    for element in elements:
        if element.index > last:
            last = element.last
            yield element
