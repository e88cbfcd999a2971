"""How much it means that two titles share a word, given how common it was in the month before."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from devtrends.analysis.search.lexemes import of_word
from devtrends.analysis.trends.background import usual_terms
from devtrends.text.words import split

_LEAST = 0.2
_BACKGROUND_STORIES = 3000  # the background counts as this much past
_COMMONEST = 0.05  # a word in this share of titles weighs nothing
# Shares of what the background does not list.
_WORD, _PHRASE, _SMALL_NUMBER, _NUMBER = 5e-5, 1e-5, 0.02, 0.002
_IS_NUMBER = re.compile(r"v?(\d+(?:\.\d+)*)")
_IS_SMALL = re.compile(r"\d|10|(?:19|20)\d\d")


class _Usual(NamedTuple):
    shares: dict[str, float]
    plain: set[str]


class Rarity:
    def __init__(self, stories: int = 0, terms: Iterable[tuple[str, int]] = ()) -> None:
        """The past: how many stories it had, and in how many of them each term stood."""
        self._stories = stories + _BACKGROUND_STORIES
        self._counts: defaultdict[str, int] = defaultdict(int)
        for term, count in terms:
            for each in _stems(term):
                self._counts[each] += count
        self._usual = _usual()
        # Among many stories a common word leads to a crowd, so it is not looked up.
        self.least_key_weight = 1 + min(stories / 8000, 1)

    def weight(self, stems: str) -> float:
        """Of a word, or of two with a space between: about 1 for Python, and 7 for a new name."""
        if " " in stems:
            usual = self._usual.shares.get(stems, _PHRASE)
        elif is_number(stems):
            usual = _SMALL_NUMBER if _IS_SMALL.fullmatch(stems) else _NUMBER
        else:
            usual = self._usual.shares.get(stems, _WORD)
        share = (self._counts.get(stems, 0) + usual * _BACKGROUND_STORIES) / self._stories
        return max(round(math.log(_COMMONEST / share), 1), _LEAST)

    def is_plain(self, word: str) -> bool:
        return word in self._usual.plain


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """Empty for a stop word. A number loses its "v" and its closing zeros."""
    if number := _IS_NUMBER.fullmatch(word):
        return re.sub(r"(?:\.0)+$", "", number[1])
    return next(iter(of_word(word)), "")


def is_number(word: str) -> bool:
    return word.replace(".", "").isdigit()


def _stems(term: str) -> list[str]:
    """What a term counts toward."""
    words = term.split() if term.replace(" ", "").isalpha() else split(term)
    stems = list(filter(None, map(stem, words)))
    pair = [" ".join(stems)] if len(stems) == 2 else []
    # The words of a phrase are terms already, but not those of COVID-19.
    return pair if " " in term else pair + stems


@cache
def _usual() -> _Usual:
    shares: defaultdict[str, float] = defaultdict(float)
    votes: defaultdict[str, float] = defaultdict(float)
    for term, share, is_plain in usual_terms():
        for each in _stems(term):
            shares[each] += share
            if term.isalpha():
                votes[each] += share if is_plain else -share
    stem.cache_clear()  # few of these will come again
    return _Usual(shares, {word for word, vote in votes.items() if vote > 0})
