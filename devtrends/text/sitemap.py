"""Sitemaps and their indexes, as sitemaps.org has them: XML or lines of text, gzipped or not.

Only two elements matter, so they are scanned for. That builds no tree, expands no entity, and
forgives an unescaped `&`.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from io import BytesIO

from devtrends.model import Drift, Failure, Outcome
from devtrends.text import charset
from devtrends.text.feed.limits import OverLimit
from devtrends.text.urls import absolute

MAX_BYTES = 50 * 2**20
MAX_URLS = 50_000
_MAX_TAGS = 2_000_000

_ROOT = re.compile(rb"<([\w.-]{1,30}:|)(urlset|sitemapindex)[\s/>]")
_VALUE = rb"\s*+(?:<!\[CDATA\[)?([^<>]{0,9000}+)"
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_LINE = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)?[ \t]*+(https?://[^\s<>]++)")
_ANNOUNCED = re.compile(r"(?i)(?<![^\r\n])[ \t\ufeff]*+sitemap[ \t]*+:[ \t]*+(\S+)")


@dataclass(frozen=True, slots=True)
class SitemapContents:
    is_index: bool
    urls: list[str]  # of pages or of further sitemaps, the most recently modified first


def read_sitemap(body: bytes, url: str = "") -> SitemapContents:
    """Raises Failure: drift, or failed past the protocol's limits."""
    body = _unpacked(body)
    root = _ROOT.search(body, 0, 20_000)
    if not root and not _LINE.match(body[:20_000].lstrip()):
        start = charset.decode(body[:200]).strip()[:60]
        raise Drift("body", "a sitemap", f"text that begins {start!r}")
    modified: dict[str, bytes] = {}
    listed = _entries(body, root) if root else ((line[1], b"") for line in _LINE.finditer(body))
    for count, (location, lastmod) in enumerate(listed, 1):
        if count > MAX_URLS:
            raise OverLimit(MAX_URLS, "URLs in a sitemap")
        text = location.decode(errors="replace").removesuffix("]]")
        if link := absolute(_ENTITY.sub(lambda entity: unescape(entity[0]), text), url):
            modified.setdefault(link, lastmod)
    # W3C dates sort as text, near enough.
    ordered = sorted(modified, key=modified.__getitem__, reverse=True)
    return SitemapContents(bool(root and root[2] == b"sitemapindex"), ordered)


def announced_sitemaps(robots: str, url: str) -> list[str]:
    """Those that a robots.txt names."""
    return [link for found in _ANNOUNCED.findall(robots) if (link := absolute(found, url))]


def _unpacked(body: bytes) -> bytes:
    if body.startswith(b"\x1f\x8b"):
        try:
            body = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise Failure(Outcome.TRANSIENT, "the sitemap's gzip data is damaged") from None
    if len(body) > MAX_BYTES:
        raise OverLimit(MAX_BYTES, "bytes in a sitemap")
    # The protocol demands UTF-8, but some editors save UTF-16.
    return charset.decode(body).encode() if body.startswith((b"\xff\xfe", b"\xfe\xff")) else body


def _entries(body: bytes, root: re.Match[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each `loc` with its `lastmod`. Those of images and videos have another prefix."""
    prefix = re.escape(root[1])
    tags = re.compile(
        rb"<(?:!--.*?(?:-->|\Z)|%b(loc|lastmod)\s*+>%b|(/)%b(?:url|sitemap)\s*+>)"
        % (prefix, _VALUE, prefix),
        re.S,
    )
    values: dict[bytes, bytes] = {}
    for count, tag in enumerate(tags.finditer(body, root.end())):
        if count > _MAX_TAGS:
            raise OverLimit(_MAX_TAGS, "tags in a sitemap")
        if tag[1]:
            values.setdefault(tag[1], tag[2].strip())
        elif tag[3]:
            if b"loc" in values:
                yield values[b"loc"], values.get(b"lastmod", b"")[:30]
            values = {}
