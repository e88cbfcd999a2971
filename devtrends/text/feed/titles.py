"""Titles as plain text. In developer news an angle bracket is code more often than markup."""

import html
import re
from html.entities import html5

from devtrends.text.html.markup import clean, html_to_line

_MAX_LENGTH = 10_000
_INLINE = (
    "a|abbr|b|big|cite|code|del|div|em|font|h[1-6]|i|ins|kbd|mark|nobr|p|q|s|samp|small|span"
    "|strike|strong|sub|sup|time|tt|u|var"
)
_TAG = re.compile(rf"<(/?)({_INLINE})(?:\s[^<>]*+)?>", re.I)
# A `<br>` that stands as a word is what the title is about.
_BREAK = re.compile(r"(?<=\S)<br ?/?>(?![,.:?!])|<br ?/?>(?=\w)|<img\s[^<>]*?src=[^<>]*+>", re.I)
_REFERENCE = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,30};)")
_OVER_ESCAPED = re.compile(rf"\w{_REFERENCE.pattern}|&#8\d\d\d;| &amp; ")
_NOTATION = re.compile(
    r"[^>]</(?:su[bp]|del|s|strike)>|</math>"
)  # without which it says another thing
_CDATA = re.compile(r"<!\[CDATA\[(.*)\]\]>", re.S)
# Windows-1252 punctuation, written as if it were Latin-1.
_PUNCTUATION = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}


def line(text: str) -> str:
    """Text that is known to be plain, as one storable line."""
    text = text.strip()[:_MAX_LENGTH]
    if not text.isprintable():
        text = clean(text.translate(_PUNCTUATION))
    return " ".join(text.split())


def from_plain(text: str) -> str:
    """Text that ought to be plain, but that templates often escape once too often."""
    text = text.strip()[:_MAX_LENGTH]
    return line(unescape(text) if "&" in text and _OVER_ESCAPED.search(text) else text)


def from_html(text: str) -> str:
    """Text that may be HTML. Only tags that are closed again count as markup."""
    text = text.strip()[:_MAX_LENGTH]
    if "<" in text:
        text = match[1] if (match := _CDATA.fullmatch(text)) else text
        if _NOTATION.search(text):
            return html_to_line(text)
        text = _BREAK.sub(" ", _without_pairs(text))
    return line(unescape(text) if "&" in text else text)


def _without_pairs(text: str) -> str:
    opened: dict[str, list[tuple[int, int]]] = {}
    spans = []
    for tag in _TAG.finditer(text):
        waiting = opened.setdefault(tag[2].lower(), [])
        if not tag[1]:
            waiting.append(tag.span())
        elif waiting:
            start = waiting.pop()
            if start[1] < tag.start() or "=" in text[start[0] : start[1]]:  # not `<b></b>`
                spans += [start, tag.span()]
    for begin, end in sorted(spans, reverse=True):
        text = text[:begin] + text[end:]
    return text


def unescape(text: str) -> str:
    """Unlike `html.unescape`, leaves `&copy=1` and `&notes;` alone."""
    return _REFERENCE.sub(
        lambda match: character(match[1]) if match[1][0] == "#" else html5.get(match[1], match[0]),
        text,
    )


def character(reference: str) -> str:
    """What `#8217;` stands for; nothing if that is no character."""
    return html.unescape(f"&{reference}").strip("\ufffd")
