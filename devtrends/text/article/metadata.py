"""What a page declares of itself in its head and its JSON-LD."""

import re

from selectolax.lexbor import LexborHTMLParser

from devtrends.model import Json
from devtrends.text.article.embedded import Schema
from devtrends.text.article.trimming import Script
from devtrends.text.article.vocabulary import MANUAL
from devtrends.text.html.markup import clean, html_to_line
from devtrends.text.urls import absolute, site

_TITLES = ("og:title", "twitter:title", "citation_title", "dc.title")  # the most telling first
_SITE_NAMES = ("og:site_name", "application-name")
_NOT_THE_NAME = re.compile(r"[^\w.]|\bblog\b|\bthe\b")
_LANGUAGE = re.compile(r"\s*([a-zA-Z]{2,3})(?:[-_,]|\s*$)")


class Metadata:
    def __init__(self, tree: LexborHTMLParser, scripts: list[Script], url: str) -> None:
        self.tree = tree
        self.meta: dict[str, str] = {}
        for node in tree.tags("meta"):
            tag = node.attributes
            name = tag.get("property") or tag.get("name") or tag.get("itemprop")
            if (name := name or tag.get("http-equiv")) and (content := tag.get("content")):
                self.meta.setdefault(name.lower(), content)
        self.canonical_url = self._canonical_url(url)
        self.address = url or self.canonical_url or ""  # a saved file may know its own
        self.site = site(self.address)
        title = tree.css_first("title")
        is_own = title and title.parent and title.parent.tag != "svg"
        self.window_title = as_line(title.text()) if title and is_own else ""
        self.description = self.meta.get("og:description") or self.meta.get("description", "")
        titles = [as_line(self.meta[name]) for name in _TITLES if name in self.meta]
        self.schema = Schema(scripts, " ".join([*titles, self.window_title]))
        titles += as_line(self.schema.article.get("headline")), self.window_title
        self.titles = list(dict.fromkeys(filter(None, titles)))
        self.is_manual = bool(MANUAL.search(f"{self.address[:100]} {self.meta.get('generator')}"))
        names = (*map(self.meta.get, _SITE_NAMES), self.schema.site_name)
        self._site_names = {as_line(name).lower() for name in names if name}

    def is_site(self, text: str) -> bool:
        """Whether this is the site's name, as it is declared or as its host spells it."""
        if (text := text.lower()) in self._site_names:
            return True
        letters, host = _NOT_THE_NAME.sub("", text[:100]), self.site.replace("-", "")
        return len(letters) > 2 and f".{letters}." in f".{host}."

    def language(self) -> str | None:
        """The primary subtag of the declared language, such as "en"."""
        root = self.tree.root.attributes if self.tree.root else {}
        claims = (root.get("lang"), root.get("xml:lang"), self.meta.get("content-language"))
        for claim in (*claims, self.schema.article.get("inLanguage"), self.meta.get("og:locale")):
            if isinstance(claim, str) and (found := _LANGUAGE.match(claim[:50])):
                return found[1].lower()
        return None

    def _canonical_url(self, url: str) -> str | None:
        link = self.tree.css_first("link[rel~=canonical i]")
        claim = (link and link.attrs.get("href")) or self.meta.get("og:url")
        return absolute(clean(claim).strip(), url) if claim else None


def as_line(value: Json) -> str:
    if not isinstance(value, str):
        return ""
    value = value[:1000]
    # Templates often escape twice; what is left of "<" after that is the title's own.
    return (
        html_to_line(value.replace("<", "&lt;")) if "&" in value else " ".join(clean(value).split())
    )
