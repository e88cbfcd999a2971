"""The search language. Any string is a query: what cannot be read is passed over, and noted."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache

from devtrends.analysis.search.conditions import (
    NOTHING,
    AllOf,
    AnyOf,
    Condition,
    LinksTo,
    Named,
    Not,
    Words,
    is_words,
    join,
    leaves,
    negate,
    parts_of,
    tsquery,
)
from devtrends.analysis.search.lexemes import indexed_part
from devtrends.analysis.search.spellings import phrase_of, spellings
from devtrends.text.words import split

MAX_QUERY_LENGTH = 2_000
MAX_QUERY_WORDS = 100
MAX_DEPTH = 8  # of parentheses
FIELDS = ("title", "site", "topic", "source", "group")
_FIELD = rf"({'|'.join(FIELDS)}):(?=[^\s)])"

# A bracket inside a word belongs to it, as in printf() and O(n).
_TOKEN = re.compile(
    rf"""(-(?!-))? (?:{_FIELD})?
         (?: "([^"]*)"? | ([()]) | ((?: [^\s"()] | \([^\s"()]*\) )+) )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_TYPOGRAPHY = str.maketrans("“”„«»", '"""""')
_SITE = re.compile(r"(?:\w+://)?(?:www\.(?=.+\.)|\*?\.)?([^/:?#]*)(?::(\d+))?(/[^?#]*)?")
_FIELD_LIKE = re.compile(rf"(?i)(?<![^\s(-])(?!{_FIELD})([a-z]{{3,10}}):(?!:)")


@dataclass(frozen=True)
class Query:
    condition: Condition
    faults: tuple[str, ...] = ()  # what was probably not meant, as sentences

    def __bool__(self) -> bool:
        return self.condition != NOTHING

    @cached_property
    def wanted_words(self) -> tuple[Words, ...]:
        found = leaves(self.condition)
        return tuple(leaf for leaf, is_wanted in found if is_wanted and isinstance(leaf, Words))

    @cached_property
    def exact(self) -> str:
        """The tsquery that one document of every matching story passes; it may be empty."""
        return tsquery(AllOf(self._required)) if self._required else ""

    @cached_property
    def loose(self) -> str:
        """The same, with the words in any order."""
        return tsquery(AllOf(self._required), in_order=False) if self._required else ""

    @cached_property
    def excluded(self) -> str:
        """The tsquery that no document of a matching story passes; it may be empty."""
        parts = tuple(p.part for p in self._parts if isinstance(p, Not) and is_words(p.part))
        return tsquery(AnyOf(parts)) if parts else ""

    @cached_property
    def rest(self) -> tuple[Condition, ...]:
        """All that it asks besides `exact` and `excluded`."""
        return tuple(p for p in self._parts if not is_words(p) and not is_words(negate(p)))

    @property
    def asks_title(self) -> bool:
        return any(is_words(part, in_title=True) for part in self._parts)

    @property
    def _parts(self) -> tuple[Condition, ...]:
        return parts_of(AllOf, self.condition)

    @property
    def _required(self) -> tuple[Condition, ...]:
        return tuple(filter(is_words, self._parts))


@dataclass(frozen=True, slots=True)
class _Token:
    is_negated: bool
    field: str
    text: str
    sign: str  # a bracket or an operator, for which `text` is empty


@lru_cache(maxsize=512)
def _parse(text: str) -> Query:
    parser = _Parser(text)
    condition = parser.sequence("", 0)
    if condition is None:
        parser.faults.append(
            'nothing to search for: punctuation and words such as "the" are ignored'
        )
    return Query(condition or NOTHING, tuple(dict.fromkeys(parser.faults)))


def parse_query(text: str) -> Query:
    """Read words, "phrases", fields, -exclusions, NOT, OR and parentheses."""
    return _parse(text[: MAX_QUERY_LENGTH + 1])


class _Parser:
    """A part that asks nothing, such as "the", is None and drops out of whatever holds it."""

    def __init__(self, text: str) -> None:
        self.faults: list[str] = []
        if len(text) > MAX_QUERY_LENGTH:
            self.faults.append(f"only the first {MAX_QUERY_LENGTH:,} characters count")
        text = text[:MAX_QUERY_LENGTH].translate(_TYPOGRAPHY)
        if text.count('"') % 2:
            self.faults.append("a quotation mark is not closed")
        for _, name in _FIELD_LIKE.findall(re.sub('"[^"]*"', '""', text)):
            for close in get_close_matches(name.lower(), FIELDS, 1, 0.8):
                self.faults.append(f'"{name}:" is read as a word; write {close}:VALUE')
        self._tokens = deque(_tokens(text))
        self._room = MAX_QUERY_WORDS

    def sequence(self, field: str, depth: int) -> Condition | None:
        """Up to the closing bracket. OR binds tighter than the space between two parts."""
        alternatives: list[list[Condition]] = []
        is_alternative = is_negated = False
        while self._tokens:
            token = self._tokens.popleft()
            if token.sign == ")" and depth:
                break
            if token.sign == "NOT":
                is_negated = not is_negated
            elif token.sign == "OR":
                is_alternative = bool(alternatives)
            elif token.sign != "AND":
                if part := self._part(token, token.field or field, depth):
                    if not is_alternative:
                        alternatives.append([])
                    alternatives[-1].append(negate(part) if is_negated ^ token.is_negated else part)
                is_alternative = is_negated = False
        else:
            self.faults += ["a parenthesis is not closed"] if depth else []
        return join(AllOf, (join(AnyOf, each) for each in alternatives)) if alternatives else None

    def _part(self, token: _Token, field: str, depth: int) -> Condition | None:
        if token.sign == ")":
            self.faults.append("a parenthesis is closed that was not opened")
        elif token.sign and depth == MAX_DEPTH:
            self.faults.append(f"parentheses count only {MAX_DEPTH} deep")
        elif token.sign:
            return self.sequence(field, depth + 1)
        elif words := self._take_words(token.text, is_name=field not in ("", "title")):
            return self._leaf(field, token.text, words)
        return None

    def _take_words(self, text: str, *, is_name: bool) -> list[str]:
        words = ["".join(filter(str.isprintable, text)).strip()] if is_name else []
        words = [*filter(None, words or split(indexed_part(text)))]
        if len(words) > self._room:
            self.faults.append(f"only the first {MAX_QUERY_WORDS} words count")
            del words[self._room :]
        self._room -= len(words)
        return words

    def _leaf(self, field: str, text: str, words: list[str]) -> Condition | None:
        match field:
            case "topic" | "source" | "group":
                return Named(field, words[0])
            case "site":
                host, port, path = _SITE.findall(words[0].lower())[0]
                if not host.strip("."):
                    self.faults.append("a host is missing after site:")
                    return None
                if "." not in words[0] and host != "localhost":
                    self.faults.append(
                        f"write a whole host, as in site:{host}.com, or site:.{host}"
                    )
                return LinksTo(host.rstrip("."), port, path.rstrip("/"))
        phrase, in_title = phrase_of(" ".join(words)), field == "title"
        if phrase == ("golang",):  # "go" is also a verb, so it counts only in a story about Go
            is_about_go = AnyOf((Named("topic", "go"), Words((phrase,), in_title)))
            return AllOf((Words((phrase, ("go",)), in_title), is_about_go))
        return Words(spellings(phrase), in_title) if phrase else None


def _tokens(text: str) -> Iterator[_Token]:
    for minus, field, quoted, bracket, bare in _TOKEN.findall(re.sub(r"\s", " ", text)):
        sign = bare if bare in ("OR", "NOT", "AND") and not minus and not field else bracket
        yield _Token(bool(minus), field.lower(), "" if sign else quoted or bare, sign)
