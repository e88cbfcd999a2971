"""Parts of an article that rules keep or drop, since the model's labels disagree about them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from devtrends.text.article import vocabulary
from devtrends.text.article.outline import APPEAL, CLOSING, Outline, Passage, Region
from devtrends.text.article.page import PART
from devtrends.text.html.blocks import Block

_NOT_THE_ARTICLE = PART["comments"] | PART["promo"] | PART["overlay"] | PART["chrome"]
_NOT_A_CATALOGUE = _NOT_THE_ARTICLE | sum(
    PART[name] for name in ("related", "footer", "aside", "share", "byline", "contents", "hidden")
)
_OPENABLE = PART["fold"] | PART["questions"]
_OF_A_POST = re.compile(
    r"\b(?:19|20)\d\d\b|\bmin(?:ute)?s? read|\bago\b|(?:…|\.\.\.\]?)$|^by ", re.I
)
_MINOR = 0.3  # of the page's prose
_BIBLIOGRAPHY = re.compile(r"references|bibliography|sources|cit(?:ed|ations)", re.I)
_MAX_FOOTNOTES = 15  # more, under such a heading, are a list of works and no part of the text
_LONGEST_TITLE = 70
_LONGEST_CARD = 350  # characters in a block


def keep_notes(outline: Outline, kept: set[Passage]) -> None:
    """Warning boxes in the article or at its edges, and the footnotes that follow it."""
    first, body = _extent(outline, kept)
    last = max(passage.start for passage in kept)
    unwanted = (_NOT_THE_ARTICLE | PART["byline"]) & ~outline.core.within
    notes = [index for index, block in enumerate(outline.blocks) if block.is_footnote]
    is_bibliography = len(notes) > _MAX_FOOTNOTES and any(
        _BIBLIOGRAPHY.search(block.text[:30])
        for block in outline.blocks[max(0, notes[0] - 2) : notes[0]]
    )
    callouts: dict[Region, list[Passage]] = {}
    for passage in outline.passages:
        region, start = passage.region, passage.start
        if start <= first or passage in kept or region.within & unwanted:
            continue
        names = region.within & ~body.within
        if names & PART["footnotes"] or bisect_left(notes, start) < bisect_left(notes, passage.end):
            if not is_bibliography:
                kept.add(passage)
        elif start < body.end and names & PART["callout"]:
            callouts.setdefault(region.named(PART["callout"]), []).append(passage)
        elif start < body.end and names & PART["aside"]:
            box = region.named(PART["aside"])
            is_labelled = vocabulary.CALLOUT_LABEL.match(outline.blocks[box.start].text)
            if is_labelled or _is_remark(outline, box, last):
                callouts.setdefault(box, []).append(passage)
    for box, passages in callouts.items():
        is_labelled = vocabulary.CALLOUT_LABEL.match(outline.blocks[box.start].text)
        is_an_appeal = any(passage.manner in (APPEAL, CLOSING) for passage in passages)
        if is_labelled or not (is_an_appeal or outline.link_density(box) > 0.9):
            kept.update(passages)


def _is_remark(outline: Outline, aside: Region, last_kept: int) -> bool:
    """A few sentences amid the text, in an aside with no other name."""
    blocks = outline.blocks[aside.start : min(aside.end, aside.start + 4)]
    is_amid = outline.core.start < aside.start < last_kept and len(blocks) < 4
    is_prose = blocks[-1].text.endswith(".") and outline.link_density(aside) < 0.2
    return is_amid and is_prose and aside.within & ~outline.core.within == PART["aside"]


def keep_catalogues(outline: Outline, kept: set[Passage], *, is_manual: bool) -> None:
    """Sections made of cards, each a link with a title and a sentence.

    A blog's teasers look alike, but are dated, named or headed as such, or follow the article.
    """
    first, body = _extent(outline, kept)
    blocks, unwanted = outline.blocks, _NOT_A_CATALOGUE & ~body.within
    starts = [passage.start for passage in outline.passages]
    last_kept = max(passage.start for passage in kept)
    for start, end, count in _card_runs(blocks, first + 1, len(blocks) if is_manual else body.end):
        at = bisect_right(starts, start - 1) - 1
        above = outline.passages[max(at, 0)]
        is_headed = blocks[start - 1].kind == "heading"
        is_within = start < last_kept or (is_headed and above.region is body)
        if (count < 2 and not (is_manual and is_headed)) or not (is_manual or is_within):
            continue
        if any(_OF_A_POST.search(block.text) for block in blocks[start:end]) and not is_manual:
            continue
        cards = outline.passages[bisect_right(starts, start) - 1 : bisect_left(starts, end)]
        cards += [above] if is_headed else []
        is_recommended = above.manner == CLOSING and is_headed
        if not is_recommended and not any(card.region.within & unwanted for card in cards):
            kept.update(cards)


def _card_runs(blocks: list[Block], index: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Where each row of cards starts and ends, and how many it has."""
    for start in range(index, stop):
        if start < index or not (blocks[start].linked or blocks[min(start + 2, stop - 1)].linked):
            continue
        index, count = start, 0
        while index < stop and (size := _card_size(blocks[index : index + 4])):
            index, count = index + size, count + 1
        if count:
            yield start, index, count


def _card_size(blocks: list[Block]) -> int:
    """How many of these blocks make a card, if one starts with the first."""
    title = blocks[0]
    if not (title.linked or title.bold or len(title.text) < _LONGEST_TITLE) or title.kind == "row":
        return 0
    if title.linked and len(title.pieces) > 1:  # all on one line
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
    is_title = title.tag != "p" or title.bold
    return 3 if has_button and is_title and not sentence.linked else 0


def _is_sentence(text: str) -> bool:
    return len(text) < _LONGEST_CARD and (text.count(" ") >= 2 or text.endswith("。"))


def drop_extras(outline: Outline, kept: set[Passage]) -> None:
    """Galleries, boxes of related posts, and paragraphs that are hidden for good."""
    extras = (PART["gallery"] | PART["unshown"] | PART["related"]) & ~outline.core.within
    dropped = {
        passage
        for passage in kept
        if (parts := passage.region.within & extras) and not passage.has_code
        if _is_extra(outline, passage.region.named(parts), parts)
    }
    if len(dropped) < len(kept):
        kept -= dropped


def _is_extra(outline: Outline, box: Region, parts: int) -> bool:
    if parts & PART["gallery"]:
        return outline.length(box) < 200 * (box.end - box.start)  # not a slide show of prose
    if parts & PART["related"]:
        return outline.link_density(box) > 0.2 and outline.raw_share(box) < 0.5
    return box.end - box.start <= 3 and not box.within & ~outline.core.within & _OPENABLE


def _extent(outline: Outline, kept: set[Passage]) -> tuple[int, Region]:
    """Where the article begins, with its headline; and the smallest region that holds it."""
    first, last = min(p.start for p in kept), max(p.end for p in kept)
    region = outline.homes[first]
    while region.parent and (region.end < last or region.end - region.start == 1):
        region = region.parent
    return outline.headline if 0 <= outline.headline < first else first - 1, region
