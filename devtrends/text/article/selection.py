"""Which of a page's blocks are its main text."""

from devtrends.text.article import threads
from devtrends.text.article.catalogues import keep_catalogues
from devtrends.text.article.features import describe
from devtrends.text.article.metadata import Metadata
from devtrends.text.article.outline import LINKS, PLAIN, Outline, Passage
from devtrends.text.article.page import PART
from devtrends.text.article.rules import drop_extras, keep_notes
from devtrends.text.article.scorer import log_odds
from devtrends.text.html.blocks import Block
from devtrends.text.html.recommendations import recommendations

# Log-odds.
_SURE = 5.0
_THRESHOLD = -0.2
_DOUBTFUL = -0.8
_DOUBTFUL_AMONG_CODE = -3.0
_TOO_LITTLE = 0.2  # of the page's prose
_NEVER_THE_TEXT = PART["footer"] | PART["comments"]
_SIDELINES = PART["chrome"] | PART["overlay"] | PART["teaser"] | PART["aside"] | PART["promo"]


def select(outline: Outline, metadata: Metadata) -> list[Block]:
    passages = threads.posts(outline) or _by_model(outline, metadata)
    blocks = [block for p in passages for block in outline.blocks[p.start : p.end]]
    # The headline is returned as the title.
    headline = outline.blocks[outline.headline] if outline.headline >= 0 else None
    left_out = {headline, *recommendations(outline.blocks)}
    blocks = [block for block in blocks if block not in left_out]
    # What was under a last heading is gone: a form, the comments or more links.
    is_prose = sum(block.kind != "heading" for block in blocks) > 2
    while is_prose and blocks[-1].kind == "heading" and len(blocks[-1].text) < 150:
        blocks.pop()
    is_a_menu = len(blocks) < 4 and all(block.linked > 0.8 * len(block.text) for block in blocks)
    return [] if is_a_menu else _once(blocks)


def _once(blocks: list[Block]) -> list[Block]:
    """Undo a page's having its article twice, for two layouts. An author may repeat a little."""
    firsts = {block.text: block for block in reversed(blocks)}
    if len(firsts) < 6 or len(firsts) > 0.8 * len(blocks):
        return blocks
    prose = [block for block in blocks if block.kind == "text"]
    repeated = sum(len(block.text) for block in prose if firsts[block.text] is not block)
    is_doubled = 0.3 < repeated / (sum(len(block.text) for block in prose) + 1) < 0.7
    return [block for block in blocks if firsts[block.text] is block] if is_doubled else blocks


def _by_model(outline: Outline, metadata: Metadata) -> list[Passage]:
    odds = {p: log_odds(f) if f else _SURE for p, f in describe(outline, metadata.description)}
    kept = {p for p in odds if odds[p] > _THRESHOLD and p.start != outline.headline}
    if sum(map(outline.share, kept)) < _TOO_LITTLE:
        kept.update(_plainest(outline))
    if kept:
        _mend(outline, kept, odds)
        keep_notes(outline, kept)
        keep_catalogues(outline, kept, is_manual=metadata.is_manual)
        drop_extras(outline, kept)
    return [passage for passage in outline.passages if passage in kept]


def _mend(outline: Outline, kept: set[Passage], odds: dict[Passage, float]) -> None:
    """Close the holes in an article: its listings, its headings, and whatever is only doubtful."""
    first, last = min(p.start for p in kept), max(p.end for p in kept)
    homes = {passage.region for passage in kept}
    core, following = outline.core, None
    for passage in reversed(outline.passages):
        region, start = passage.region, passage.start
        is_inside, in_core = first <= start < last, core.start <= start < core.end
        if passage.has_code:
            unwanted = _NEVER_THE_TEXT if is_inside or in_core else _NEVER_THE_TEXT | _SIDELINES
            if not region.blamed & ~core.blamed & unwanted:
                kept.add(passage)
        elif (is_inside or in_core) and passage not in kept and start != outline.headline:
            is_plain = passage.manner in (PLAIN, LINKS)
            if outline.blocks[passage.end - 1].kind == "heading" and following in kept:
                is_wanted = is_plain and (is_inside or region in homes)
            elif region.trust < core.trust or passage not in odds:
                is_wanted = False
            elif outline.has_code and in_core and is_plain:
                # Lists of changes and of methods look like the links that news is padded with.
                is_wanted = is_inside or odds[passage] > _DOUBTFUL_AMONG_CODE
            else:
                is_wanted = is_inside and odds[passage] > _DOUBTFUL
            if is_wanted:
                kept.add(passage)
        following = passage


def _plainest(outline: Outline) -> list[Passage]:
    """The core of the page, for when the model is at a loss, as with a one-line release note."""
    core = outline.core
    return [
        passage
        for passage in outline.passages
        if core.start <= passage.start < core.end
        and passage.manner != LINKS
        and passage.region.trust >= min(core.trust, 1)
    ]
