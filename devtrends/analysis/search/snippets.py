"""The part of a text that shows why it matched."""

import re
from itertools import islice

from devtrends.analysis.search.lexemes import indexed_part, read
from devtrends.analysis.search.query import Query
from devtrends.text.words import pattern, split

SNIPPET_LENGTH = 220
_LAYOUT = re.compile(r"^(?:`{3,}.*|#{1,6} |- )", re.MULTILINE)


def snippet(text: str, query: Query) -> tuple[str, list[tuple[int, int]]]:
    """The line's worth of `text` that holds most of the query, and where its words are in it."""
    text = " ".join(_LAYOUT.sub("", indexed_part(text)).split())
    hits = {word for word in set(split(text)) if query.lexemes.intersection(*read(word))}
    found = (match for match in pattern(text).finditer(text) if match[0] in hits)
    matches = list(islice(found, 30)) if hits else []

    def covered(index: int) -> int:
        end = matches[index].start() + SNIPPET_LENGTH * 2 // 3
        return len({m[0].lower() for m in matches[index:] if m.end() <= end})

    start = 0
    if matches:
        first = matches[max(range(len(matches)), key=covered)].start()
        if (start := max(0, first - SNIPPET_LENGTH // 4)) > 0:
            start = text.find(" ", start, first) + 1 or start
    end = start + SNIPPET_LENGTH
    if end < len(text) and (space := text.rfind(" ", end - 30, end)) > 0:
        end = space
    lead, tail = "…" * (start > 0), "…" * (end < len(text))
    shift = len(lead) - start
    spans = [
        (m.start() + shift, m.end() + shift) for m in matches if start <= m.start() < m.end() <= end
    ]
    return lead + text[start:end] + tail, spans
