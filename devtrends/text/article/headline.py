"""Which block heads the article, and what its title is."""

import re
from itertools import islice

from devtrends.text.article.metadata import Metadata
from devtrends.text.html.blocks import Block
from devtrends.text.html.markup import clean

_SEPARATOR = re.compile(r" (?:[-|–—·•»/]|::) ")
_WORD = re.compile(r"\w+")
_LONGEST = 500  # characters
_MAX_HEADINGS = 200
_BEST_RANK = 7


def find_headline(blocks: list[Block], metadata: Metadata) -> int:
    """The index of the block that heads the article, or a negative number."""
    titles = [_without_site(title, metadata).lower() for title in metadata.titles]
    firsts = {_SEPARATOR.split(title)[0] for title in titles}
    best, best_rank = -100, 0
    headings = (pair for pair in enumerate(blocks) if pair[1].kind == "heading")
    for index, block in islice(headings, _MAX_HEADINGS):
        text = block.text[:_LONGEST].lower()
        is_title = text in firsts or any(len(text) * 3 > len(t) and text in t for t in titles)
        rank = 4 * is_title + 2 * (block.tag == "h1")
        if rank and (rank := rank + (not block.linked)) > best_rank:
            if _is_logo(block, metadata):
                rank = 1
            if rank > best_rank:
                best, best_rank = index, rank
            if rank == _BEST_RANK:
                break
    return best


def title(blocks: list[Block], index: int, metadata: Metadata) -> str:
    """The headline, if it agrees with what the page calls itself; else the latter."""
    claims = [_without_site(t, metadata) for t in metadata.titles if not metadata.is_site(t)]
    if index < 0:
        return claims[0] if claims else metadata.window_title
    headline = clean(blocks[index].text[:_LONGEST])
    if not claims:
        return headline
    if _is_logo(blocks[index], metadata):
        # Some sites give every page their own name for a title.
        below = (block.text for block in blocks[index + 1 : index + 12] if block.tag == "h2")
        return clean(next(below, headline)[:_LONGEST]) if claims == [headline] else claims[0]
    words = _words(headline)
    # A layout may break the headline in two: a kicker or a subtitle, and the rest.
    before, after = (
        _words(blocks[i].text[:_LONGEST])
        if 0 <= i < len(blocks) and not blocks[i].is_link and not _is_logo(blocks[i], metadata)
        else []
        for i in (index - 1, index + 1)
    )
    for claim in claims:
        # What a separator sets off may be only a section's name.
        added = len(_words(claim)) - len(words)
        is_joined = added > 0 and _words(claim) in (before + words, words + after)
        if is_joined and (added > 2 or not _SEPARATOR.search(claim)):
            return claim
    claimed = set(_words(" ".join(metadata.titles)))
    shortest = min(len(_SEPARATOR.split(claim)[0]) for claim in claims)
    is_whole = len(headline) * 3 > shortest
    return headline if is_whole and 2 * len(set(words) & claimed) > len(set(words)) else claims[0]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _is_logo(heading: Block, metadata: Metadata) -> bool:
    """Whether it names the site: so declared, a link to the front page, or the title's tail."""
    text = heading.text[:_LONGEST]
    if metadata.is_site(text) or heading.hrefs[:1] == ("/",):
        return True
    *firsts, last = _SEPARATOR.split(metadata.window_title)
    return (
        bool(firsts)
        and text == last
        and not metadata.is_site(firsts[0])
        and (len(last) <= len(firsts[0]) or bool(heading.linked))
    )


def _without_site(title: str, metadata: Metadata) -> str:
    parts = _SEPARATOR.split(title)
    if len(parts) == 1:
        return title
    first, last = parts[0], parts[-1]
    # A dash may as well be part of the headline; a bar seldom is.
    is_after_bar = title.endswith(f" | {last}") and len(last) < len(first)
    if metadata.is_site(first) and not metadata.is_site(last):
        return title[len(first) :].lstrip().partition(" ")[2]
    if (
        is_after_bar
        or metadata.is_site(last)
        or metadata.is_site(last.partition(" ")[0].strip(","))
    ):
        return title[: -len(last)].rstrip().rpartition(" ")[0]
    return title
