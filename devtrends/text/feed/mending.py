"""Repairs to the text of a malformed feed: everything but the order of its tags.

Each step is one pass, since the text is from outside and may be 30 MB of anything.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from html import escape
from html.entities import html5
from itertools import islice

from devtrends.text.feed import titles
from devtrends.text.feed.limits import MAX_DEPTH, OverLimit
from devtrends.text.slices import slices

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]+")
_SECTION = re.compile(r"<!\[CDATA\[|<!--")
_NEXT_ITEM = re.compile(r"</(?:item|entry)>\s*<(?:item|entry)[\s>]")
_TEXT_FIELD = re.compile(
    r"<(title|description|summary|content|content:encoded)(?:\s[^<>]{0,2000})?(?<!/)>"
)
_RAW_HTML = re.compile(r"</\w+>|<(?:br|hr|img|p)\b", re.I)
# Without those that HTML need not close.
_NESTING_TAG = re.compile(r"<(/?)(?!(?:br|hr|img|wbr|p|li|d[dt]|t[dhr])\b)[a-z][^<>]*+(?<!/)>")
_REFERENCE = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)(#[0-9]{1,8};|#[xX][0-9a-fA-F]{1,8};|\w+;)?")
_SURROGATE_PAIR = re.compile(r"&#(5[56]\d{3});&#(5[67]\d{3});")
_STRAY_BRACKET = re.compile(r"<(?!/?[A-Za-z_][\w:.-]*+(?:[\s/][^<>]*+)?>|\?[^<>]*\?>)")


def mend(text: str, entities: Mapping[str, str]) -> str:
    """`text` with no CDATA, comment or stray `<` and `&`, and only characters that XML allows."""
    text = _join(_FORBIDDEN.sub("", piece) for piece in slices(text, ""))
    text = _join(_escape_sections(text))
    text = _join(_escape_text_fields(text))
    text = _join(_STRAY_BRACKET.sub("&lt;", piece) for piece in slices(text, "<"))
    text = _SURROGATE_PAIR.sub(_join_surrogates, text.replace("]]>", "]]&gt;"))
    return _join(
        _REFERENCE.sub(lambda match: _resolve(match[1] or "", entities), piece)
        for piece in slices(text, "&")
    )


def has_swallowed_items(content: str) -> bool:
    """A CDATA section that lacks its end runs on into the next item, and is still well-formed."""
    return "<![CDATA[" in content and _NEXT_ITEM.search(content) is not None


def _escape_sections(text: str) -> Iterator[str]:
    """Turn CDATA into escaped text and drop comments, so that every tag left is a real one."""
    find = _finder(text)
    at = 0
    while match := _SECTION.search(text, at):
        yield text[at : match.start()]
        at = match.end()
        is_comment = match[0] == "<!--"
        end = find("-->" if is_comment else "]]>", at)
        # A section that was never closed would swallow the items up to the next one's end.
        following = find(match[0], at)
        if end == len(text) or (following < end and _NEXT_ITEM.search(text, at, following)):
            yield "&lt;!--" if is_comment else ""
        else:
            yield "" if is_comment else escape(text[at:end], quote=False)
            at = end + 3
    yield text[at:]


def _escape_text_fields(text: str) -> Iterator[str]:
    """Escape what was pasted raw into a title or a body: `<br>`, `Vec<T>`, `a < b`."""
    find = _finder(text)
    at = 0
    while match := _TEXT_FIELD.search(text, at):
        yield text[at : match.end()]
        at = match.end()
        end = find(f"</{match[1]}>", at)
        if end < min(find("</item>", at), find("</entry>", at)):
            body = text[at:end]
            _check_nesting(body)
            is_raw = match[1] != "title" and _RAW_HTML.search(body) and "&lt;/" not in body
            yield escape(body, quote=False) if is_raw else body.replace("<", "&lt;")
            at = end
    yield text[at:]


def _check_nesting(html: str) -> None:
    """The limit holds for markup that is about to become text, as it would without the repair."""
    depth = 0
    for tag in _NESTING_TAG.finditer(html) if html.count("<") > MAX_DEPTH else ():
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > MAX_DEPTH:
            raise OverLimit(MAX_DEPTH, "levels of nesting")


def _join(pieces: Iterator[str]) -> str:
    batches = iter(lambda: list(islice(pieces, 10_000)), [])
    return "".join(map("".join, batches))


def _finder(text: str) -> Callable[[str, int], int]:
    """`text.find` for a reader that only moves forward, and must not scan any stretch twice."""
    found: dict[str, int] = {}

    def find(needle: str, start: int) -> int:
        if found.get(needle, -1) < start:
            at = text.find(needle, start)
            found[needle] = at if at >= 0 else len(text)
        return found[needle]

    return find


def _join_surrogates(match: re.Match[str]) -> str:
    pair = chr(int(match[1])) + chr(int(match[2]))
    return pair.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _resolve(reference: str, entities: Mapping[str, str]) -> str:
    if reference.startswith("#"):
        return escape(_FORBIDDEN.sub("", titles.character(reference)))
    character = entities.get(reference[:-1]) or html5.get(reference)
    return escape(character) if character else f"&amp;{reference}"
