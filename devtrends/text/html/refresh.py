"""Pages that only send a browser on: `<meta http-equiv="refresh">`, or the header of that name."""

import re

from devtrends.text import charset, urls
from devtrends.text.html import markup, walls

_HEAD = 64 * 1024  # bytes; a page that is longer has something of its own to say
_LONGEST_DELAY = 30  # seconds; a later refresh is a reload or a log-out
_LONGEST_NOTICE = 1000  # characters of text
_MENTION = re.compile(rb"http-equiv\s{0,9}=\s{0,9}[\"']?\s{0,9}refresh", re.I)
_CONTENT = re.compile(
    r"""\s*+([0-9.]*+)[\s;,]++(?:url\s*+=\s*+)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S
)


def refresh_target(body: bytes, url: str, content_type: str = "", header: str = "") -> str | None:
    """Where this page leads, if leading there is all that it does."""
    if not header and not _MENTION.search(body, 0, _HEAD):
        return None
    html = charset.decode(body[:_HEAD], content_type)
    try:
        content, is_for_no_script = (header, False) if header else _meta(html)
    except markup.TooComplex:
        return None
    if not (match := _CONTENT.match(content)):
        return None
    delay = int(match[1].partition(".")[0][:9] or 0)
    target = urls.absolute(match[2] or match[3] or match[4] or "", url)
    if not target or delay > _LONGEST_DELAY or target.partition("#")[0] == url.partition("#")[0]:
        return None
    if is_for_no_script and urls.site(target) == urls.site(url):
        return None  # a shortener's fallback leaves the site; this one asks for JavaScript
    is_at_once = delay <= 1 and not is_for_no_script
    if not is_at_once and (len(body) > _HEAD or len(markup.html_to_text(html)) > _LONGEST_NOTICE):
        return None
    # Some bot challenges are passed by following their refresh, and they are meant for us too.
    return None if walls.wall(body[:_HEAD]) == walls.CHALLENGE else target


def _meta(html: str) -> tuple[str, bool]:
    """The first refresh's content, and whether it stands in a <noscript>."""
    document = markup.parse(html)
    for meta in document.css("meta[http-equiv]"):
        if (meta.attributes["http-equiv"] or "").strip().lower() == "refresh":
            return meta.attributes.get("content") or "", meta in document.css("noscript meta")
    return "", False
