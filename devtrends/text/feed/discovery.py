"""The feeds that a web page advertises."""

import re

from devtrends.text.feed import values
from devtrends.text.html import markup

_FEED_TYPE = re.compile(r"\s*(?:application|text)/(?:(?:rss|atom|rdf)\+xml|feed\+json)", re.I)
_LOOSE_TYPE = re.compile(r"\s*(?:application|text)/(?:xml|json)\s*(?:;|$)", re.I)
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|(<(?:link|base)\s[^<>]{1,20000}+>)", re.I | re.S)
_COMMENTS = re.compile(r"comments? feed|\bcomments$|/comments?(?:/|\.)", re.I)
_WITHIN = 4_000_000  # characters; some pages put a megabyte of script first
_MAX_TAGS = 1000


def advertised_feeds(html: str, url: str) -> list[str]:
    """Their addresses in the page's order, but feeds of comments last."""
    # Only these tags are parsed: the page around them may be huge, or too deep to parse.
    tags = [
        tag
        for tag in _TAG.findall(html, 0, _WITHIN)
        if re.search(r"alternate|feed|^<base", tag, re.I)
    ]
    try:
        page = markup.parse("".join(tags[:_MAX_TAGS]))
    except markup.TooComplex:
        return []
    if base := page.css_first("base[href]"):
        url = values.link(base.attributes["href"], url) or url
    is_of_comments: dict[str, bool] = {}
    for node in page.css("link[href]"):
        relations, kind, title, href = (
            node.attributes.get(name) or "" for name in ("rel", "type", "title", "href")
        )
        # WordPress advertises its API as `application/json`, as JSON Feed 1 once was.
        is_named = _LOOSE_TYPE.match(kind) and re.search(r"rss|atom|feed", f"{title} {href}", re.I)
        is_feed = _FEED_TYPE.match(kind) or is_named
        is_offered = {"alternate", "feed"} & set(relations.lower().split())
        if is_feed and is_offered and (link := values.link(href, url)):
            is_of_comments.setdefault(link, any(map(_COMMENTS.search, (title, href))))
    return sorted(is_of_comments, key=is_of_comments.__getitem__)
