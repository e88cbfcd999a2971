"""How a post on a discussion site or social network becomes a mention."""

import re
from collections.abc import Sequence
from dataclasses import replace

from devtrends.model import Extent, Mention
from devtrends.text.urls import absolute

_TITLE_LENGTH = 140
_URL = re.compile(r"https?://\S+")


def shared(post: Mention, links: Sequence[str], title: str | None = None) -> Mention:
    """A mention of the post's first link, or, without one, of the post's own discussion.

    `title` is the linked page's, where the service gives a preview of it.
    """
    home = post.discussion_url or ""
    urls = [url for link in links if (url := absolute(link, home)) and url != home]
    if not urls:
        return replace(post, url=post.discussion_url, extent=Extent.WHOLE)
    others = list(dict.fromkeys(url for url in urls if url != urls[0]))
    return replace(
        post,
        url=urls[0],
        title=" ".join((title or "").split()) or post.title,
        is_share=True,
        metadata={**post.metadata, "other_links": others} if others else post.metadata,
    )


def opening_words(text: str) -> str:
    """A title for a post that has none. Links are left out."""
    line = " ".join(_URL.sub(" ", text[:5000]).split())
    if len(line) <= _TITLE_LENGTH:
        return line
    cut = line[:_TITLE_LENGTH]
    words = cut.rpartition(" ")[0]
    return (words if len(words) > _TITLE_LENGTH // 2 else cut) + "…"
