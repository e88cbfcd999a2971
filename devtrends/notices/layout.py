"""A notice as lines of text and links. They hold no markup, so each format escapes in one place."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import quote

from devtrends.output import harmless

Style = Literal["title", "subtitle", "section", "headline", "text", "byline", "item"]

_NOT_CHARACTERS = dict.fromkeys((0xFFFE, 0xFFFF))  # which XML refuses
_SPACE = re.compile(r"\s+")


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Line:
    style: Style
    spans: tuple[Span, ...]

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


Paragraph = tuple[Line, ...]  # lines that stay in one message


def line(style: Style, *parts: str | Span) -> Line:
    """Whatever the parts hold, the result is one line, and no link can end its own markup."""
    spans = (Span(part) if isinstance(part, str) else part for part in parts)
    return Line(
        style,
        tuple(
            Span(
                harmless(_SPACE.sub(" ", span.text)).translate(_NOT_CHARACTERS),
                span.url and quote(span.url, safe="%/:?#@!$&'()*+,;=[]", errors="replace"),
            )
            for span in spans
        ),
    )


def first_message(
    paragraphs: Sequence[Paragraph],
    render: Callable[[Sequence[Paragraph]], str],
    fits: Callable[[str], bool],
) -> tuple[str, int]:
    """The text of as many paragraphs as fit in one message, and how many those are."""
    first = paragraphs[0]
    while not fits(text := render([first])):
        first = _shrunk(first)
    for count in range(1, len(paragraphs)):
        if not fits(longer := render([first, *paragraphs[1 : count + 1]])):
            return text, count
        text = longer
    return text, len(paragraphs)


def _shrunk(paragraph: Paragraph) -> Paragraph:
    """Without the longest link, or with half of the longest text if that is longer."""
    spans = [span for each in paragraph for span in each.spans]
    longest = max(spans, key=lambda span: max(len(span.text), len(span.url or "")))
    if len(longest.url or "") > len(longest.text):
        shorter = replace(longest, url=None)
    elif len(longest.text) > 20:
        shorter = replace(longest, text=longest.text[: len(longest.text) // 2] + "…")
    else:
        return paragraph[:-1]
    return tuple(
        Line(each.style, tuple(shorter if span is longest else span for span in each.spans))
        for each in paragraph
    )
