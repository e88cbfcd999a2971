"""A title and a text as the tsvectors that are stored."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import compress, filterfalse, islice
from typing import NamedTuple

from devtrends.analysis.search.lexemes import Lexemes, read

VERSION = 2  # raise it when lexemes change: stored documents are then derived anew

# A tsvector holds 1 MB and 16,383 positions, 256 of them a lexeme. These keep inside all three.
MAX_WORDS = 16_000
MAX_PLACES = 256  # of one lexeme
MAX_TITLE_LENGTH = 2_000
MAX_VECTOR_BYTES = 500_000  # a word can have several lexemes, and folding can lengthen it
KEYWORDS = 12


class SearchDocument(NamedTuple):
    """Three tsvectors, each a superset of the last."""

    title: bytes
    keywords: bytes  # the title and the text's most repeated words
    words: bytes


def document(title: str, text: str, most_words: int = MAX_WORDS) -> SearchDocument:
    heading = read(title[:MAX_TITLE_LENGTH])
    # The gap keeps a phrase from running out of the title into the text.
    words = (heading + [()] * 8 + read(text))[:most_words]
    in_title, places = _places(heading), _places(words)
    if len(vector := _with_places(places)) > MAX_VECTOR_BYTES:
        return document(title, text, len(words) // 2)
    repeated = {word: len(at) for word, at in places.items() if len(at) > 2}
    commonest = sorted(repeated, key=repeated.__getitem__, reverse=True)
    keywords = islice(filterfalse(in_title.__contains__, commonest), KEYWORDS)
    return SearchDocument(_with_places(in_title), _without_places([*in_title, *keywords]), vector)


def _places(words: Sequence[Lexemes]) -> dict[str, bytes]:
    places: dict[str, bytes] = {}
    for place, word in compress(zip(_numbers(), words, strict=False), words):
        for lexeme in word:
            if lexeme in places:
                places[lexeme] += place
            else:
                places[lexeme] = place
    return places


# These write PostgreSQL's binary form, since parsing a tsvector from text costs more than indexing
# it: a count, then each lexeme with a NUL, how many places it has, and those, in two bytes each.


def _with_places(places: Mapping[str, bytes]) -> bytes:
    parts = [len(places).to_bytes(4)] * (1 + 3 * len(places))
    try:
        parts[2::3] = map(_counts().__getitem__, map(len, places.values()))
    except IndexError:  # too many places
        return _with_places({lexeme: at[: 2 * MAX_PLACES] for lexeme, at in places.items()})
    parts[1::3], parts[3::3] = map(str.encode, places), places.values()
    return b"".join(parts)


def _without_places(lexemes: Collection[str]) -> bytes:
    return len(lexemes).to_bytes(4) + "\0\0\0".join([*lexemes, ""]).encode()


@cache
def _numbers() -> list[bytes]:
    return [number.to_bytes(2) for number in range(1, MAX_WORDS + 1)]


@cache
def _counts() -> list[bytes]:
    """By the size of a lexeme's places: the NUL that ends it, and how many they are."""
    return [(size // 2).to_bytes(3) for size in range(2 * MAX_PLACES + 1)]
