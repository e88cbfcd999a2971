"""Items that point at somebody else's article, and what their feeds say about it in passing."""

import re
from dataclasses import replace
from html import unescape

from devtrends.model import Mention
from devtrends.text.feed import values
from devtrends.text.urls import site

_TAIL = 2_000  # characters; both hnrss and Reddit write their part last
_POINTS = re.compile(r"<p>Points: (\d{1,9})</p>")
_COMMENTS = re.compile(r"<p># Comments: (\d{1,9})</p>")
_REDDIT_LINK = re.compile(r' href="([^"<>]*+)"(?:>|&gt;)\[link\]')
_REDDIT = re.compile(r"(?:^|\.)(?:reddit\.com|redd\.it)$")
_SEPARATORS = (" - ", " – ", " — ", " | ")


def with_stated_values(mention: Mention) -> Mention:
    """hnrss states points and comments in an item's text, and Reddit the link that was posted."""
    tail = mention.content[-_TAIL:]
    if "Comments URL:" in tail and (points := _POINTS.search(tail)):
        comments = _COMMENTS.search(tail)
        count = int(comments[1]) if comments else mention.comments
        return replace(mention, score=int(points[1]), comments=count)
    if "[link]" in tail and (links := _REDDIT_LINK.findall(tail)):
        url = values.link(unescape(links[-1]), "")
        if url and not _REDDIT.search(site(url)):
            return as_share_of(mention, url)
    return mention


def as_share_of(mention: Mention, url: str) -> Mention:
    """The item keeps its own link, by which it is known; it is filed under `external_url`."""
    metadata = {**mention.metadata, "external_url": url}
    return replace(mention, is_share=url != mention.url, metadata=metadata)


def without_source(title: str, source: str) -> str:
    """Google News ends a title with its publisher, whom the item's `source` names too."""
    for separator in _SEPARATORS:
        if source and title.endswith(separator + source):
            return title.removesuffix(separator + source)
    return title
