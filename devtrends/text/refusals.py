"""Replies that turn us away where a feed or JSON was expected.

`walls` must not mistake an article for a wall. No article can come here, so less evidence will do.
"""

import re

from devtrends.text import charset
from devtrends.text.html import walls
from devtrends.text.html.markup import html_to_line

THROTTLED = "a throttling notice"

_LARGEST_PAGE = 200_000
_LONGEST_NOTICE = 600  # characters that a visitor would see
_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html|head|body|form|div)\b", re.I)
_FEED = re.compile(rb"(?:<\?xml[^>]{0,99}>\s{0,9})?<(?:rss|feed)\s")
_TITLE = re.compile(r"<title[^<>]*>([^<]{0,300})", re.I)
_WORDS = {
    walls.CHALLENGE: (
        r"\b(?:check|verif)\w*\b.{0,30}\b(?:browser|human|your (?:request|connection))"
        r"|not a (?:ro)?bot|captcha|just a moment|wait while we (?:check|verify)|ddos protection"
    ),
    THROTTLED: r"rate.?limit|too many requests|throttl",
}
_WIDGETS = {
    walls.CHALLENGE: r"""=["']?(?:g-recaptcha|h-captcha|cf-turnstile|challenge-form)\b""",
    walls.LOGIN: r"""\btype=["']?password""",
}


def refusal(body: bytes) -> str | None:
    """Name what this is, if it is a challenge, a login wall or a throttling notice."""
    if _FEED.match(body):  # as nearly every reply is
        return None
    if found := walls.wall(body):
        return found
    if len(body) > _LARGEST_PAGE:
        return None
    start = charset.decode(body[:1024])
    if _PAGE.match(start):
        html = charset.decode(body)
        text = " ".join([*map(html_to_line, _TITLE.findall(html)[:1]), html_to_line(html)])
    elif start.lstrip()[:1].isalpha():
        html, text = "", start
    else:
        return None
    if len(text) > _LONGEST_NOTICE:
        return None
    return _first(_WORDS, text) or _first(_WIDGETS, html)


def _first(patterns: dict[str, str], text: str) -> str | None:
    return next((name for name, found in patterns.items() if re.search(found, text, re.I)), None)
