"""Cuts what is never read out of a page's bytes, which is far cheaper than parsing it.

Scripts, styles, drawings and menus are more than half of a usual page. Furniture that is in doubt
is left in, for the parser to judge and the reader to skip.
"""

import re
from typing import NamedTuple

from devtrends.text.html.nesting import TooComplex

_CODE = (b"script", b"style", b"SCRIPT", b"Script")
_LITERAL = (b"title", b"textarea", b"xmp")  # tags inside these are text, as in code and comments
_FURNITURE = (b"svg", b"nav", b"footer", b"select")
# In furniture: a sign that it holds content or metadata, or that the next end tag is not its own.
_DOUBT = rb"script|main|article|pre|h1|time|!--(?!-->| -->)"

_START = re.compile(
    rb"<(?=[sStxnf!])(?:(%b)(?=[\s>])|!--(?![^<>]*+(?<=--)>))"
    % b"|".join(_CODE + _LITERAL + _FURNITURE)
)
_ENDS = (
    {name: re.compile(rb"<(/)(?i:%b)(?:[\s/][^<>]*+)?>" % name) for name in _CODE + _LITERAL}
    | {name: re.compile(rb"<(?:(/)%b>|%b|%b)" % (name, name, _DOUBT)) for name in _FURNITURE}
    | {None: re.compile(rb"--!?(>)")}
)
_ATTRIBUTE_NAME = re.compile(rb"\s[\w:@.-]++=\Z")  # a value may end in "=" too, as base64 does
_INLINE_FILE = re.compile(rb";base64,[\w+/]++")
MAX_BYTES = 10_000_000  # reading takes up to 17 times as much memory
_MAX_CUTS = 5_000  # so that a page of nothing else soon meets the limit on tags


class Script(NamedTuple):
    attributes: bytes  # in lower case
    code: bytes


def trim(html: bytes) -> tuple[bytes, list[Script]]:
    """The page, with the same text and meta tags; and apart from it, its scripts."""
    kept, scripts = [], []
    copied = position = 0
    for _ in range(_MAX_CUTS):
        if not (opening := _START.search(html, position)):
            break
        name, since = opening[1], position
        start, position = opening.span()
        if quote := _open_quote(html, since, start):
            position = max(position, html.find(quote, start) + 1)
            continue
        if not (closing := _ENDS[name].search(html, position)):
            break
        if not closing[1]:
            continue
        is_text = name in _LITERAL
        if name == b"footer" and html.find(b"note", start, position + 100) >= 0:
            continue  # it may hold the footnotes
        if name and name.lower() == b"script":
            attributes, _, code = html[position : closing.start()].partition(b">")
            scripts.append(Script(attributes.lower(), code))
            is_text = b"math/" in attributes  # MathJax's source
        position = closing.end()
        if not is_text:
            kept.append(html[copied:start])
            copied = position
    kept.append(html[copied:])
    page = b"".join(kept)
    if len(page) > MAX_BYTES and len(page := _INLINE_FILE.sub(b"", page)) > MAX_BYTES:
        raise TooComplex(f"more than {MAX_BYTES // 1_000_000} MB of markup and text")
    return page, scripts


def _open_quote(html: bytes, since: int, at: int) -> int | None:
    """The quote that opened the value that `at` is in, as in `content="Put <script> last"`."""
    for mark in b"\"'":
        quote = html.rfind(mark, since, at)
        is_after_equals = quote > 0 and html[quote - 1] == ord("=")
        if is_after_equals and _ATTRIBUTE_NAME.search(html, max(0, quote - 60), quote):
            return mark
    return None
