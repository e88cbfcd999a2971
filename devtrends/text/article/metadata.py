"""A page's title, author, date, language and address. What is in doubt is left unknown."""

import re
from collections.abc import Iterator
from datetime import datetime

from selectolax.lexbor import LexborHTMLParser, LexborNode

from devtrends.model import Json
from devtrends.text.article.embedded import Schema
from devtrends.text.article.outline import Outline
from devtrends.text.article.trimming import Script
from devtrends.text.dates import parse_date
from devtrends.text.html.markup import clean, html_to_line
from devtrends.text.urls import absolute

# Names of meta tags, the most telling first.
_TITLES = ("og:title", "twitter:title", "citation_title", "dc.title")
_AUTHORS = ("author", "article:author", "parsely-author", "sailthru.author", "dc.creator")
_DATES = (
    *("article:published_time", "datepublished", "og:published_time", "parsely-pub-date"),
    *("citation_publication_date", "citation_date", "pubdate", "publishdate", "publish_date"),
    *("publish-date", "published_time", "dc.date.issued", "dcterms.created", "dc.date", "date"),
)
_AUTHOR_LINKS = (
    "[rel~=author], [itemprop~=author] [itemprop=name], .author-name, .p-author, .author .fn, "
    ".username, a.author, span.author, a[href*='/author']"
)
_SEPARATOR = re.compile(r" (?:[-|–—·•»/]|::) ")
_WORD = re.compile(r"\w+")
_BY = re.compile(r"(?:(?:written|posted|published|words) )?by:? +|author:? +", re.I)
_BY_IN_LINE = re.compile(r"(?:^|[\d|·•] |(?i:^written|^posted|^words) )(?i:by):? ")
_NAME_WORD = r"(?!Updated|Published|Posted|Last\b)[A-ZÀ-Þ][\w.'’-]*+(?! \d\d?\b)"
_NAME = re.compile(rf"{_NAME_WORD}(?: (?:and |& |van |von |de )?{_NAME_WORD}){{1,5}}")
_NOT_A_NAME = re.compile(
    r"https?:|www\.|\S@\S|[{}<>]|^\W*\d*$|^(?:admin|author|unknown|null)$", re.I
)

_AFTER_NAME = re.compile(r" (?:[-|–—·•/]|on|in|at) ")
_WRITTEN_DATE = re.compile(
    r"\b(?:\d{4}-\d\d-\d\d|\d\d?(?:st|nd|rd|th|\.)? [^\W\d]{3,9}\.?,? \d{4}"
    r"|[^\W\d]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4})\b"
)
_DATE_IN_URL = re.compile(r"/((?:19|20)\d\d)[/-](\d\d)[/-](\d\d)(?!\d)")
_REVISED = re.compile(r"updated|modified|edited|reviewed|joined", re.I)
_LANGUAGE = re.compile(r"\s*([a-zA-Z]{2,3})(?:[-_,]|\s*$)")
_BYLINE_REACH = 6  # blocks either side of the headline


class Metadata:
    def __init__(self, tree: LexborHTMLParser, scripts: list[Script], url: str) -> None:
        self._tree = tree
        self.schema = Schema(scripts)
        self._meta: dict[str, str] = {}
        for node in tree.tags("meta"):
            tag = node.attributes
            name = tag.get("property") or tag.get("name") or tag.get("itemprop")
            if (name := name or tag.get("http-equiv")) and (content := tag.get("content")):
                self._meta.setdefault(name.lower(), content)
        self.canonical_url = self._canonical_url(url)
        self.address = url or self.canonical_url or ""  # a saved file may know its own
        title = tree.css_first("title")
        is_own = title and title.parent and title.parent.tag != "svg"
        self.window_title = _line(title.text()) if title and is_own else ""
        self.description = self._meta.get("og:description") or self._meta.get("description", "")
        claimed = (*map(self._meta.get, _TITLES), self.schema.article.get("headline"))
        self.titles = [line for line in (*map(_line, claimed), self.window_title) if line]

    def title(self, headline: str) -> str:
        """The headline, if it agrees with what the page calls itself and is not the site's name."""
        site = _line(self._meta.get("og:site_name")).lower()
        words = set(_WORD.findall(headline.lower()))
        claimed = set(_WORD.findall(" ".join(self.titles).lower()))
        is_claimed = not self.titles or 2 * len(words & claimed) > len(words)
        last = _SEPARATOR.split(self.window_title)[1:][-1:]
        if words and is_claimed and headline.lower() != site and [headline] != last:
            return clean(headline[:500])
        for title in self.titles:
            if title.lower() != site:
                return _without_site(title, site, self.address)
        return clean(headline[:500]) or self.window_title

    def author(self, outline: Outline | None) -> str | None:
        for claim in self._claimed_authors(outline):
            name = _line(claim)
            name = _AFTER_NAME.split(name[by.end() :] if (by := _BY.match(name)) else name)[0]
            if len(name) <= 150 and not _NOT_A_NAME.search(name):
                return name.strip(" ,")
        return None

    def published_at(self, outline: Outline | None) -> datetime | None:
        for claim in self._claimed_dates(outline):
            # Content systems write the epoch, or the year 1, for "unknown".
            if isinstance(claim, str) and (date := parse_date(claim)) and date.year > 1980:
                return date
        return None

    def language(self) -> str | None:
        """The primary subtag of the declared language, such as "en"."""
        root = self._tree.root.attributes if self._tree.root else {}
        claims = (root.get("lang"), root.get("xml:lang"), self._meta.get("content-language"))
        for claim in (*claims, self.schema.article.get("inLanguage"), self._meta.get("og:locale")):
            if isinstance(claim, str) and (found := _LANGUAGE.match(claim)):
                return found[1].lower()
        return None

    def _canonical_url(self, url: str) -> str | None:
        link = self._tree.css_first("link[rel~=canonical i]")
        claim = (link and link.attrs.get("href")) or self._meta.get("og:url")
        return absolute(clean(claim).strip(), url) if claim else None

    def _claimed_authors(self, outline: Outline | None) -> Iterator[Json]:
        people = self.schema.article.get("author")
        people = map(self.schema.resolve, people[:20] if isinstance(people, list) else [people])
        names = (_line(p.get("name") if isinstance(p, dict) else p) for p in people)
        yield ", ".join(dict.fromkeys(filter(None, names)))
        yield from map(self._meta.get, _AUTHORS)
        if self._meta.get("twitter:label1") == "Written by":
            yield self._meta.get("twitter:data1")
        for line in _byline(outline):
            if (by := _BY_IN_LINE.search(line)) and (name := _NAME.match(line, by.end())):
                yield name[0]
        for node in self._surroundings().css(_AUTHOR_LINKS)[:5]:
            if not _is_aside(node, outline) and len(text := _line(node.text(separator=" "))) < 50:
                yield text

    def _claimed_dates(self, outline: Outline | None) -> Iterator[Json]:
        yield self.schema.article.get("datePublished")
        yield from map(self._meta.get, _DATES)
        yield self.schema.article.get("dateCreated")
        for line in _byline(outline):
            if (found := _WRITTEN_DATE.search(line)) and not _REVISED.search(
                line, 0, found.start()
            ):
                yield self._exact_time(found[0])
        for node in self._surroundings().css("[itemprop~=datePublished], time")[:5]:
            tag = node.attributes
            if not _is_aside(node, outline) and not _REVISED.search(str(tag)):
                yield tag.get("datetime") or tag.get("content") or node.text()
        if found := _DATE_IN_URL.search(self.address):
            yield "-".join(found.groups())

    def _surroundings(self) -> LexborNode | LexborHTMLParser:
        """The article or main element that the first heading is in, or else the whole page."""
        node = self._tree.css_first("h1")
        while node and node.tag not in ("article", "main"):
            node = node.parent
        return node or self._tree

    def _exact_time(self, written: str) -> str:
        """A <time> element says the same with its hour and zone."""
        for node in self._tree.tags("time")[:10]:
            if written in node.text() and (exact := node.attrs.get("datetime")):
                return exact if parse_date(exact) else written
        return written


def _byline(outline: Outline | None) -> list[str]:
    """The short lines about the headline, those after it first."""
    if outline is None or (headline := outline.headline) < 0:
        return []
    after = outline.blocks[headline + 1 : headline + 1 + _BYLINE_REACH]
    before = outline.blocks[max(0, headline - 2) : headline]
    return [
        block.text
        for block in after + before
        if len(block.text) < 100 and block.kind != "code" and not _is_sentence(block.text)
    ]


def _is_sentence(text: str) -> bool:
    return text.endswith(".") and text.count(" ") > 8


def _is_aside(node: LexborNode | None, outline: Outline | None) -> bool:
    """Whether it belongs to a comment or to another article."""
    others = "related|sidebar|widget|recent|card" + "|comment" * (
        not outline or not outline.is_thread
    )
    for _ in range(8):
        if node is None or node.tag in ("body", "main", "html"):
            break
        if node.tag in ("aside", "nav") or re.search(others, node.attrs.get("class") or ""):
            return True
        node = node.parent
    return False


def _line(value: Json) -> str:
    if not isinstance(value, str):
        return ""
    value = value[:1000]
    # Templates often escape twice; what is left of "<" after that is the title's own.
    return (
        html_to_line(value.replace("<", "&lt;")) if "&" in value else " ".join(clean(value).split())
    )


def _without_site(title: str, site: str, url: str) -> str:
    parts = _SEPARATOR.split(title)
    if len(parts) == 1:
        return title
    host = url.lower().partition("//")[2].partition("/")[0].replace("-", "")

    def is_site(part: str) -> bool:
        letters = re.sub(r"[^\w.]|\bblog\b|\bthe\b", "", part.lower())
        return part.lower() == site or (len(letters) > 2 and letters in host)

    if is_site(parts[-1]) or (" | " in title and len(parts[-1]) < len(parts[0])):
        return title[: -len(parts[-1])].rstrip().rpartition(" ")[0]
    if is_site(parts[0]):
        return title[len(parts[0]) :].lstrip().partition(" ")[2]
    return title
