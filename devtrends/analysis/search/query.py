"""The search language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from devtrends.analysis.search.lexemes import indexed_part, read
from devtrends.text.words import split

MAX_QUERY_LENGTH = 2_000
MAX_QUERY_WORDS = 32
_TERM = re.compile(r'(-(?!-))?(?:"([^"]*)"?|([^\s"]+))')
_QUOTES = str.maketrans("“”„«»", '"""""')


@dataclass(frozen=True, slots=True)
class Query:
    """Tsqueries as text. An empty one asks nothing."""

    loose: str  # the wanted words in any order, which the index answers alone
    exact: str  # the same, with phrases
    excluded: str
    lexemes: frozenset[str]  # the wanted ones


def parse_query(text: str) -> Query:
    """Read words, "phrases", -exclusions and OR. Any string is a query."""
    wanted: list[list[list[tuple[int, str]]]] = []  # all of these, each in any of its forms
    excluded = []
    either = False
    for is_excluded, term in _terms(text):
        if term == "OR" and not is_excluded:
            either = bool(wanted)
            continue
        phrase = [(i, word[0]) for i, word in enumerate(read(term)) if word]
        if phrase and is_excluded:
            excluded.append(phrase)
        elif phrase and either:
            wanted[-1].append(phrase)
        elif phrase:
            wanted.append([phrase])
        either = False
    return Query(
        loose=" & ".join(_any(forms, in_order=False) for forms in wanted),
        exact=" & ".join(_any(forms, in_order=True) for forms in wanted),
        excluded=_any(excluded, in_order=True) if excluded else "",
        lexemes=frozenset(lexeme for forms in wanted for form in forms for _, lexeme in form),
    )


def _terms(text: str) -> Iterator[tuple[bool, str]]:
    """Each word or phrase and whether it is excluded, up to the limit on words."""
    room = MAX_QUERY_WORDS
    for minus, quoted, bare in _TERM.findall(text[:MAX_QUERY_LENGTH].translate(_QUOTES)):
        words = split(indexed_part(quoted or bare))[:room]
        room -= len(words)
        if words:
            yield bool(minus), " ".join(words)


def _any(forms: Sequence[Sequence[tuple[int, str]]], *, in_order: bool) -> str:
    def tsquery(phrase: Sequence[tuple[int, str]]) -> str:
        text = f"'{phrase[0][1]}'"
        for (before, _), (place, lexeme) in pairwise(phrase):
            text += f" <{place - before}> '{lexeme}'" if in_order else f" & '{lexeme}'"
        return text

    return "(" + " | ".join(map(tsquery, forms)) + ")"
