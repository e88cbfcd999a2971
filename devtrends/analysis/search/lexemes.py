"""Words as the search index sees them.

PostgreSQL stores and matches the lexemes, but its own parser never sees the text: it reads C++ and
C# as "c", drops "IT", and cannot find a word in Chinese.
"""

import unicodedata
from functools import reduce
from itertools import chain
from operator import iadd
from threading import Lock

from Stemmer import Stemmer  # type: ignore[import-not-found]

from devtrends.text.common_words import UNSEARCHED
from devtrends.text.words import INVISIBLE, MAX_WORD_LENGTH, fold, pieces, split

Lexemes = tuple[str, ...]

MAX_BYTES = 100_000  # of a text
_CACHED_PIECES = 25_000  # about 6 MB

# Names that are stop words in any other case.
ACRONYMS = frozenset({"IT", "US", "WHO"})
# Other spellings of a name, and the broader names that it also answers to.
SPELLINGS = {
    "cpp": ("c++",),
    "csharp": ("c#",),
    "fsharp": ("f#",),
    "dotnet": (".net",),
    ".net": (".net",),
    "asp.net": ("aspnet", "asp", ".net"),
    "vb.net": ("vbnet", "vb", ".net"),
    "nodejs": ("nodejs", "node"),
    "golang": ("golang", "go"),
    "postgresql": ("postgr",),
    "ios": ("ios",),  # not a plural of I/O
}

# The stemmer keeps state, and both the worker thread and the loop use it.
_stemmer = Stemmer("english", 0)
_stemming = Lock()


def indexed_part(text: str) -> str:
    text = text[:MAX_BYTES]
    if text.isascii():
        return text
    capped = text.encode(errors="replace")[:MAX_BYTES].decode(errors="ignore")
    capped = INVISIBLE.sub("", capped)
    # In slices, because ordering a long run of accents takes quadratic time.
    slices = (capped[start : start + 1000] for start in range(0, len(capped), 1000))
    return "".join(unicodedata.normalize("NFC", part) for part in slices)


class _Pieces(dict[bytes, tuple[Lexemes, ...]]):
    """The words of each piece of text seen lately, so that most pieces cost one look-up."""

    def __missing__(self, piece: bytes) -> tuple[Lexemes, ...]:
        if piece.isalpha():
            words: tuple[Lexemes, ...] = (of_word(piece.decode()),)
        elif piece[:-1].isalpha() and piece.endswith(b"."):
            words = self[piece[:-1]]
        else:
            words = tuple(map(of_word, split(piece.decode())))
        if len(piece) <= MAX_WORD_LENGTH:
            if len(self) >= _CACHED_PIECES:
                self.clear()
            self[piece] = words
        return words


_known = _Pieces()


def read(text: str) -> list[Lexemes]:
    """Each word's lexemes: `map(of_word, split(text))`, several times faster."""
    return reduce(iadd, map(_known.__getitem__, pieces(indexed_part(text))), [])


def of_word(word: str) -> Lexemes:
    """What a word is found by, most specific first. None holds a character special to tsquery."""
    if len(word) > MAX_WORD_LENGTH:
        return ()
    if word in ACRONYMS:
        return (word.lower(),)
    word = fold(word).removesuffix("'s").replace("'", "")
    if word in UNSEARCHED or not word.strip("_"):
        return ()
    if word in SPELLINGS:
        return SPELLINGS[word]
    if word.isalpha():
        with _stemming:
            return (_stemmer.stemWord(word),)
    if word[0] == "v" and "." in word and word[1].isdigit():
        word = word[1:]
    name, _, suffix = word.rpartition(".")
    if suffix in ("js", "net") and name:
        whole = of_word(name + suffix)[:1]
        return _distinct(*whole, *of_word(name), ".net" if suffix == "net" else "js")
    if "." in name:
        return _distinct(word, *of_word(name))  # 3.11 finds 3.11.2
    if "_" in word:
        return _distinct(word, *chain.from_iterable(map(of_word, word.split("_"))))
    return (word,)


def _distinct(*lexemes: str) -> Lexemes:
    return tuple(dict.fromkeys(lexemes))
