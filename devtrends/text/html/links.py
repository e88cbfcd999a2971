"""The links that a text makes to other articles."""

import re
from collections.abc import Iterable
from itertools import islice

from devtrends.text.html.blocks import Block
from devtrends.text.urls import absolute

MAX_LINKS = 40
_LONGEST = 500
_HAS_PATH = re.compile(r"https?://[^/]+/.", re.I)
_MEDIA = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg|mp[34]|webm)(?:\?|$)", re.I)


def cited_urls(blocks: Iterable[Block], base: str) -> tuple[str, ...]:
    """In order and without fragments; not the page itself, a home page or a picture."""
    hrefs = dict.fromkeys(href.partition("#")[0] for block in blocks for href in block.hrefs)
    urls = (absolute(href, base) for href in islice(hrefs, 2 * MAX_LINKS) if len(href) < _LONGEST)
    own = base.partition("#")[0]
    found = dict.fromkeys(
        url
        for url in urls
        if url and url != own and len(url) < _LONGEST and url.isprintable()
        if _HAS_PATH.match(url) and not _MEDIA.search(url)
    )
    return tuple(found)[:MAX_LINKS]
