"""RSS, Atom and JSON Feed: the bytes of a reply to mentions, or to the reason why not."""

import re

from devtrends.model import Drift, Failure, Normalized, Outcome, Payload
from devtrends.text import charset
from devtrends.text.feed import titles
from devtrends.text.feed.discovery import advertised_feeds
from devtrends.text.feed.jsonfeed import read_json
from devtrends.text.feed.prolog import read_prolog
from devtrends.text.feed.xmlfeed import read_xml
from devtrends.text.refusals import refusal

__all__ = ["advertised_feeds", "read_feed"]

_START = re.compile(r"[^\s\ufeff\0]")
_HTML = re.compile(r"<(?:!doctype\s+html|html|head|body|div|p|h1|meta|script)\b", re.I)
_SIGNATURES = {b"\x1f\x8b": "gzip data", b"%PDF": "a PDF file", b"PK\x03\x04": "a zip archive"}


def read_feed(payload: Payload) -> Normalized:
    """Every item in document order. Raises Failure: blocked, drift, or failed past a limit."""
    text = charset.decode(payload.body, payload.content_type)
    if not (start := _START.search(text)):
        raise Failure(Outcome.BLOCKED, "expected a feed, found an empty body")
    prolog = read_prolog(text) if start[0] != "{" else None
    if prolog or start[0] in "{[":
        skipped = len(text[: prolog.end if prolog else start.start()].encode(errors="ignore"))
        data = text.encode(errors="ignore")
        del text, start  # one emoji makes it four times the size of its UTF-8
        data = data[skipped:]
        return read_xml(data, prolog, payload.url) if prolog else read_json(data, payload.url)
    if found := refusal(payload.body):
        raise Failure(Outcome.BLOCKED, f"expected a feed, found {found}")
    raise Drift("body", "a feed", _describe(text, payload))


def _describe(text: str, payload: Payload) -> str:
    for signature, name in _SIGNATURES.items():
        if payload.body.startswith(signature):
            return name
    head = text[:20_000]
    root = re.search(r"<([A-Za-z][\w:.-]{0,40})", head)
    if root and root[1] == "opml":
        return "an OPML list of feeds, which `devtrends opml import` reads"
    if _HTML.search(head):
        title = re.search(r"<title[^<>]*+>([^<]{1,200})", head, re.I)
        page = f"an HTML page titled {titles.from_html(title[1])!r}" if title else "an HTML page"
        feeds = advertised_feeds(text, payload.url)
        return f"{page}; it advertises the feed {feeds[0]}" if feeds else page
    if root and head.lstrip().startswith("<"):
        return f"XML whose root is <{root[1]}>"
    return f"text that begins {head.strip()[:60]!r}"
