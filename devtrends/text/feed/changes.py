"""Cuts the items that a feed's last reply had too out of its next, without parsing either."""

import re
from typing import NamedTuple

from devtrends.text.feed.limits import MAX_ITEMS

_FIRST_ITEM = re.compile(rb"<(item|entry)[\s>]")
_BUILD_DATE = re.compile(rb"<(lastBuildDate|pubDate|updated|dc:date)>[^<]*")


class Changes(NamedTuple):
    body: bytes  # a feed of the new and edited items
    kept: int
    cut: int


class _Outline(NamedTuple):
    head: bytes
    end_tag: bytes
    items: list[bytes]  # each without its end tag
    foot: bytes


def changes(body: bytes, earlier: bytes, earlier_items: int) -> Changes | None:
    """None where most items changed, or where an item's bytes might now mean something else.

    An end tag in CDATA or a comment is taken for an item's. That shows in the counts: here against
    the `earlier_items` that were read, and for the caller against `kept`.
    """
    new, old = _outline(body), _outline(earlier)
    if not new or not old or len(old.items) != earlier_items:
        return None
    # Items take their prefixes, base address and author from the head.
    if _BUILD_DATE.sub(b"", new.head) != _BUILD_DATE.sub(b"", old.head):
        return None
    known = {item for item in old.items if _FIRST_ITEM.match(item)}
    kept = [item for item in new.items if item not in known]
    if 2 * len(kept) > len(new.items) or not (_is_utf8(body) and _is_utf8(earlier)):
        return None
    body = new.head + new.end_tag.join([*kept, new.foot])
    return Changes(body, len(kept), len(new.items) - len(kept))


def _outline(body: bytes) -> _Outline | None:
    if not (first := _FIRST_ITEM.search(body)):
        return None
    end_tag = b"</%b>" % first[1]
    *items, foot = map(bytes.lstrip, body[first.start() :].split(end_tag, MAX_ITEMS))
    return _Outline(body[: first.start()].rstrip(), end_tag, items, foot) if items else None


def _is_utf8(body: bytes) -> bool:
    """Any other encoding may be a guess, and other items could lead to another."""
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True
