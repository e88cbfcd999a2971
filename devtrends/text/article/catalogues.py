"""Sections made of cards, each a link with a title and a sentence, as in a manual's overview.

A blog's teasers look alike, but are dated, named or headed as such, or follow the article.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from devtrends.text.article.outline import CLOSING, Outline, Passage
from devtrends.text.article.page import PART
from devtrends.text.article.rules import NOT_THE_ARTICLE, extent
from devtrends.text.html.blocks import Block

_NOT_A_CATALOGUE = NOT_THE_ARTICLE | sum(
    PART[name] for name in ("related", "footer", "aside", "share", "byline", "contents", "hidden")
)
_OF_A_POST = re.compile(
    r"\b(?:19|20)\d\d\b|\bmin(?:ute)?s? read|\bago\b|(?:…|\.\.\.\]?)$|^by ", re.I
)
_LONGEST_LABEL, _LONGEST_TITLE, _LONGEST_SENTENCE = 20, 70, 350  # characters


@dataclass(slots=True)
class _CardRow:
    start: int  # its heading, if it has one
    end: int
    is_headed: bool
    cards: int = 1


def keep_catalogues(outline: Outline, kept: set[Passage], *, is_manual: bool) -> None:
    first, body = extent(outline, kept)
    rows = list(_wanted_rows(outline, first + 1, _NOT_A_CATALOGUE & ~body.within, is_manual))
    last_kept = max(passage.start for passage in kept)
    # One row after an article is more to read; several under their headings are the page.
    headed = [passages for row, passages in rows if row.is_headed and row.cards > 1]
    length = sum(outline.length(passage) for passages in headed for passage in passages)
    is_overview = is_manual or (len(headed) > 1 and 5 * length > sum(map(outline.length, kept)))
    for row, passages in rows:
        is_within = row.start < last_kept or (row.is_headed and passages[0].region is body)
        if (row.cards > 1 and (is_overview or is_within)) or (is_manual and row.is_headed):
            kept.update(passages)


def _wanted_rows(
    outline: Outline, first: int, unwanted: int, is_manual: bool
) -> Iterator[tuple[_CardRow, list[Passage]]]:
    starts = [passage.start for passage in outline.passages]
    for row in _rows(outline, first):
        at, stop = bisect_right(starts, row.start) - 1, bisect_left(starts, row.end)
        passages = outline.passages[at:stop]
        if passages[0].manner == CLOSING or any(p.region.within & unwanted for p in passages):
            continue
        blocks = outline.blocks[row.start : row.end]
        if is_manual or not any(
            _OF_A_POST.search(block.text[:_LONGEST_SENTENCE]) for block in blocks
        ):
            yield row, passages


def _rows(outline: Outline, first: int) -> list[_CardRow]:
    blocks, end = outline.blocks, first
    rows: list[_CardRow] = []
    for index in _possible_titles(outline, first):
        if index < end:
            continue
        is_named = bool(outline.homes[index].within & PART["teaser"])
        if size := _card_size(blocks[index : index + 3], is_named):
            start = index  # or before it, at its icon or the last card's label
            while start > max(end, index - 3) and _is_label(blocks[start - 1]):
                start -= 1
            if rows and start == end:
                rows[-1].end, rows[-1].cards = index + size, rows[-1].cards + 1
            else:
                is_headed = start > 0 and blocks[start - 1].kind == "heading"
                rows.append(_CardRow(start - 1 if is_headed else index, index + size, is_headed))
            end = index + size
    return rows


def _possible_titles(outline: Outline, first: int) -> list[int]:
    """Most blocks are prose or plainly beside the article, and need no closer look."""
    unwanted = _NOT_A_CATALOGUE & ~outline.core.within
    return [
        index
        for index, (block, home) in enumerate(zip(outline.blocks, outline.homes, strict=True))
        if (len(block.text) < _LONGEST_TITLE or block.pieces) and not home.within & unwanted
        if index >= first and (block.linked or block.bold or block.tag not in ("p", "li"))
    ]


def _card_size(blocks: list[Block], is_named: bool) -> int:
    """How many of these blocks make a card, if one starts with the first."""
    title = blocks[0]
    if title.kind in ("row", "code"):
        return 0
    if title.linked and title.pieces:  # all on one line
        name, *rest = [piece.strip() for piece in title.pieces if not piece.isspace()] or [""]
        is_linked = title.linked >= len(name) and name[:1].isupper()
        if is_linked and rest and rest[0].lstrip("-–—: ")[:1].isupper() and _is_sentence(rest[0]):
            return 1
    if len(blocks) < 2 or len(title.text) >= _LONGEST_TITLE or title.text[-1] in ".:":
        return 0
    sentence = blocks[1]
    if sentence.kind in ("heading", "code", "row") or not _is_sentence(sentence.text):
        return 0
    has_button = len(blocks) > 2 and blocks[2].kind == "text" and blocks[2].is_link
    if title.hrefs and title.is_link and not title.hrefs[0].startswith("#"):
        if sentence.is_link and sentence.hrefs not in ((), title.hrefs):
            return 0
        return 3 if has_button and blocks[2].hrefs == title.hrefs else 2
    if has_button and not sentence.linked and (title.tag != "p" or title.bold):
        return 3
    return 2 if is_named and title.kind == "heading" else 0  # its link has no text


def _is_label(block: Block) -> bool:
    return block.kind == "text" and len(block.text) < _LONGEST_LABEL


def _is_sentence(text: str) -> bool:
    return len(text) < _LONGEST_SENTENCE and (text.count(" ") >= 2 or text.endswith("。"))
