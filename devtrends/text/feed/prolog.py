"""What comes before a feed's root element. No parser ever sees it, so no DTD is ever obeyed."""

import re
from dataclasses import dataclass
from html import unescape

from devtrends.model import Failure, Outcome

_WITHIN = 100_000  # characters; a feed starts sooner, whatever its server printed first
_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|(?P<page></?(?:html|body)\b|<!doctype\s+html)"
    r"|(?P<root><(?:[\w-]{1,20}:)?(?:rss|channel|feed|rdf)[\s>/])|(?P<tag><[a-z])",
    re.I | re.S,
)
_DECLARATION = re.compile(r"<!ENTITY\s+(%\s+)?([^\s<>]+)\s+([^<>]*)", re.I)
_ONE_CHARACTER = re.compile(r"""(["'])(&#\w{1,7};|[^&%])\1\s*""")


@dataclass(frozen=True, slots=True)
class Prolog:
    end: int
    entities: dict[str, str]  # names that the DOCTYPE gives to single characters
    has_markup: bool  # such as a PHP warning


def read_prolog(text: str) -> Prolog | None:
    """Find where the feed starts; None if there is none, or it is only quoted in a page."""
    in_page = has_markup = False
    for match in _ROOT.finditer(text, 0, _WITHIN):
        if match["root"]:
            entities = _entities(text[: match.start()])
            quoted = in_page and "</html" in text[-1000:].lower()
            return None if quoted else Prolog(match.start(), entities, has_markup)
        if match["page"]:
            in_page = not match[0].startswith("</")
        has_markup = has_markup or match.lastgroup is not None
    _entities(text[:_WITHIN])  # a DOCTYPE too long to see past may be a bomb: say so
    return None


def _entities(prolog: str) -> dict[str, str]:
    """Old feeds name a character, or import HTML's names. Anything more could grow or leak."""
    entities = {}
    for is_parameter, name, value in _DECLARATION.findall(prolog):
        if is_parameter and value.startswith("PUBLIC"):
            continue
        if is_parameter or not (match := _ONE_CHARACTER.fullmatch(value)):
            message = f"entity expansion is refused: the DOCTYPE declares {name[:40]!r}"
            raise Failure(Outcome.FAILED, message)
        entities[name] = unescape(match[2])
    return entities
