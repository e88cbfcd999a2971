"""The links that a text makes to other articles."""

import re
from collections.abc import Iterable
from itertools import islice

from devtrends.text.html.blocks import Block
from devtrends.text.urls import absolute

MAX_LINKS = 40
_LONGEST = 500
_ORIGIN = re.compile(r"https?://[^/?#\s]++", re.I)
_ARTICLE = re.compile(rf"{_ORIGIN.pattern}/\S++", re.I)
_MEDIA = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg|mp[34]|webm)(?:\?|$)", re.I)


def cited_urls(blocks: Iterable[Block], base: str) -> tuple[str, ...]:
    """In order and without fragments; not the page itself, a home page or a picture."""
    hrefs = dict.fromkeys(href.partition("#")[0] for block in blocks for href in block.hrefs)
    own, origin = base.partition("#")[0], _ORIGIN.match(base)
    found: dict[str, None] = {}
    for href in islice(hrefs, 2 * MAX_LINKS):
        # The two usual forms need no resolving, which would be a twentieth of an extraction.
        if origin and href[:1] == "/" and href[1:2] != "/" and "/." not in href:
            href = origin[0] + href
        url = href if href.startswith("http") else absolute(href[:_LONGEST], base) or ""
        is_article = len(url) < _LONGEST and _ARTICLE.fullmatch(url) and not _MEDIA.search(url)
        if is_article and url != own and url.isprintable():
            found[url] = None
    return tuple(found)[:MAX_LINKS]
