"""Parts of an article that rules keep or drop, since the model's labels disagree about them."""

import re
from bisect import bisect_left

from devtrends.text.article import vocabulary
from devtrends.text.article.outline import APPEAL, CLOSING, Outline, Passage, Region
from devtrends.text.article.page import PART

NOT_THE_ARTICLE = PART["comments"] | PART["promo"] | PART["overlay"] | PART["chrome"]
_OPENABLE = PART["fold"] | PART["questions"]
_BIBLIOGRAPHY = re.compile(r"references|bibliography|sources|cit(?:ed|ations)", re.I)
_MAX_FOOTNOTES = 15  # more, under such a heading, are a list of works and no part of the text


def keep_notes(outline: Outline, kept: set[Passage]) -> None:
    """Warning boxes in the article or at its edges, and the footnotes that follow it."""
    first, body = extent(outline, kept)
    last = max(passage.start for passage in kept)
    unwanted = (NOT_THE_ARTICLE | PART["byline"]) & ~outline.core.within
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


def extent(outline: Outline, kept: set[Passage]) -> tuple[int, Region]:
    """Where the article begins, with its headline; and the smallest region that holds it."""
    first, last = min(p.start for p in kept), max(p.end for p in kept)
    region = outline.homes[first]
    while region.parent and (region.end < last or region.end - region.start == 1):
        region = region.parent
    return outline.headline if 0 <= outline.headline < first else first - 1, region
