"""Forum threads, where every post is the text, though on a blog the same markup is comments."""

import re

from devtrends.text.article.outline import Outline, Passage, Region
from devtrends.text.article.page import PART

_THREAD_URL = re.compile(
    r"//(?:forums?|discuss\w*|community|boards?|bbs)\.|/(?:threads?|topics?|questions?|issues|"
    r"discussions?|t|talk|comments|forums?)/(?:[^/]*/)?[^/]*\d|(?:showthread|viewtopic|showtopic)|/thread-\d|"
    r"/item\?id=",
    re.I,
)
_THREAD_TYPES = frozenset({"DiscussionForumPosting", "QAPage"})
_NOT_THE_POST = PART["share"] | PART["byline"] | PART["chrome"] | PART["hidden"]


def is_thread(url: str, schema_types: set[str]) -> bool:
    return bool(_THREAD_URL.search(url[:500]) or schema_types & _THREAD_TYPES)


def posts(outline: Outline) -> list[Passage]:
    """The posts, if they are marked as such and are what the page is made of."""
    headline = outline.headline
    for marks, least in _marks(outline):
        found = [passage for passage in outline.passages if passage.region.within & marks]
        # A sidebar's rules are marked up as a post is, so drop what precedes the headline,
        # unless the supposed headline is a heading inside a post.
        if headline < len(outline.blocks) / 2 and all(p.start != headline for p in found):
            found = [passage for passage in found if passage.start > headline]
        if sum(map(outline.raw_share, found)) >= least:
            regions = _post_regions(outline, marks)
            return _without_quoted(outline, [p for p in found if p.region in regions])
    return []


def _marks(outline: Outline) -> list[tuple[int, float]]:
    """Names that posts may have, each with the share of the page's prose that they must hold."""
    if outline.is_thread:
        return [(PART["post"], 0.05), (PART["reply"] | PART["body"], 0.3)]
    return [(PART["post"], 0.4)]


def _post_regions(outline: Outline, marks: int) -> set[Region]:
    """Those of the posts themselves, rather than of signatures or buttons."""
    found: set[Region] = set()
    for region in outline.regions:
        parent, parts = region.parent, region.parts
        is_extra = parts & PART["signature"] or (parts & _NOT_THE_POST and not parts & marks)
        is_open = parent and (parent in found or not parent.within & marks)
        if is_open and region.within & marks and not is_extra:
            found.add(region)
    return found


def _without_quoted(outline: Outline, passages: list[Passage]) -> list[Passage]:
    """Leave out quotations of what the thread has already said."""
    said: set[str] = set()
    kept = []
    for passage in passages:
        blocks = outline.blocks[passage.start : passage.end]
        # A listing that is quoted in order to correct it begins like the first.
        listings = {block.text for block in blocks if block.kind == "code"}
        openings = listings | {block.text[:40] for block in blocks if block.kind != "code"}
        if not (passage.region.within & PART["quote"] and openings & said and listings <= said):
            kept.append(passage)
            said |= openings
    return kept
