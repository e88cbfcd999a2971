"""HTML from outside as storable plain text."""

import re
from html import unescape

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from devtrends.text.html import nesting
from devtrends.text.html.blocks import BlockReader, render
from devtrends.text.html.nesting import TooComplex

__all__ = ["VERSION", "TooComplex", "clean", "html_to_line", "html_to_text", "parse"]

VERSION = 1

_CONTROL_BYTES = bytes([*range(9), *range(11, 32), 127])
_UNSTORABLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_LINE_END = re.compile("\r\n?|[\x0b\x0c\x85]")
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")

# Tags that need no end tag to be believed: it is optional, or a summary was cut before it.
_USUAL = (
    "p|a|br|li|img|ul|ol|div|span|em|strong|b|i|code|pre|h[1-6]|hr|t[dhr]|table|tbody|thead|"
    "blockquote|d[dlt]|figure|figcaption|html|head|body|wbr|font|center|section|article|small"
)
_DOUBTFUL_IN_TEXT = re.compile(rf"<(?!(?:{_USUAL})[\s/>])([A-Za-z][^\s/<>]*+)([^<>]*+)")
_DOUBTFUL_IN_LINE = re.compile(r"<(?!(?i:br)[\s/>])([A-Za-z][^\s/<>]*+)([^<>]*+)")
_USUAL_IN_CAPITALS = re.compile(_USUAL.upper())
_TYPE_NAME = re.compile(r"\b[A-Z][a-z]\w*\Z")
_END_TAG = re.compile(r"</([A-Za-z][^\s/<>]*+)")
_HAS_ATTRIBUTE = re.compile(r"""\s[\w:-]++=["'\w#/]|/\Z""")
_ANY_TAG = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[/!A-Za-z][^<>]*+>", re.I | re.S)


def parse(html: str | bytes) -> LexborHTMLParser:
    """Parse text or UTF-8; raise TooComplex rather than take quadratic time."""
    page = html.encode(errors="ignore") if isinstance(html, str) else html
    nesting.check(page)
    return LexborHTMLParser(page, options=LexborDocumentOptions.WO_EVENTS)


def html_to_text(html: str) -> str:
    """A fragment as text, in the same shape as an article's. Never raises."""
    return _to_text(html, _DOUBTFUL_IN_TEXT, as_line=False)


def html_to_line(html: str) -> str:
    """A title or a name as one line without markup. Never raises."""
    text = _to_text(html, _DOUBTFUL_IN_LINE, as_line=True)
    return " ".join(text.split())


def clean(text: str) -> str:
    """Text without lone surrogates or control codes, other than newlines and tabs."""
    try:
        raw = text.encode()
    except UnicodeEncodeError:
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")  # rejoins pairs
    else:
        if len(raw.translate(None, _CONTROL_BYTES)) == len(raw) and (
            text.isascii() or not ("\ufeff" in text or _C1_CONTROL.search(raw))
        ):
            return text
    return _UNSTORABLE.sub("", _LINE_END.sub("\n", text))


def _to_text(html: str, doubtful: re.Pattern[str], *, as_line: bool) -> str:
    if "<" not in html:
        return clean(_plain(html))
    try:
        body = parse(_escape_false_tags(html, doubtful)).body
        blocks = BlockReader(body).blocks if body else []
    except TooComplex:
        return clean(_plain(_ANY_TAG.sub(" ", html)))  # keep the words, without their structure
    return clean(" ".join(block.text for block in blocks) if as_line else render(blocks))


def _plain(html: str) -> str:
    """Text without tags, whose blank lines are all that marks its paragraphs."""
    text = unescape(re.sub(r"&#\d{9,}+;?", "", html)) if "&" in html else html
    paragraphs = (" ".join(part.split()) for part in re.split(r"\n[ \t\r]*+\n", text))
    return "\n\n".join(filter(None, paragraphs))


def _escape_false_tags(html: str, doubtful: re.Pattern[str]) -> str:
    """Keep `Vec<T>` and `<stdio.h>`: what has no end tag and no attribute is not an element."""
    if not doubtful.search(html):
        return html
    closed = {name.lower() for name in _END_TAG.findall(html)}

    def escape(match: re.Match[str]) -> str:
        name, rest = match.groups()
        is_argument = name[0].isupper() and _TYPE_NAME.search(
            html, max(0, match.start() - 40), match.start()
        )
        if is_argument:
            is_tag = name == "BR" or f"</{name}>" in html[match.end() : match.end() + 2_000]
        else:
            is_tag = name.lower() in closed or bool(_USUAL_IN_CAPITALS.fullmatch(name))
        return match[0] if is_tag or _HAS_ATTRIBUTE.search(rest) else "&lt;" + match[0][1:]

    return doubtful.sub(escape, html)
