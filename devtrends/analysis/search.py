"""Words as the search index sees them: documents, queries and snippets.

PostgreSQL stores and matches the lexemes, but its own parser never sees the text: it reads C++ and
C# as "c", drops "IT", and cannot find a word in Chinese.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain, filterfalse, islice, pairwise
from operator import iadd
from threading import Lock
from typing import NamedTuple

from Stemmer import Stemmer  # type: ignore[import-not-found]

Lexemes = tuple[str, ...]

VERSION = 1  # part of a document's digest: raise it when lexemes change, so that `replay` reindexes

# A tsvector holds 1 MB and 16,383 positions, 256 of them a lexeme. These keep inside all three.
MAX_BYTES = 100_000
MAX_WORDS = 16_000
MAX_PLACES = 256  # of one lexeme
MAX_TITLE_LENGTH = 2_000
MAX_VECTOR_BYTES = 500_000  # a word can have several lexemes, and folding can lengthen it
MAX_WORD_LENGTH = 64
MAX_QUERY_LENGTH = 2_000
MAX_QUERY_WORDS = 32
KEYWORDS = 12
VOCABULARY = 25_000  # about 6 MB
SNIPPET_LENGTH = 220

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after again all also am an and any are as at be because been before being both
        but by can could did do does doing each for from going had has have having he her here him
        his how i if in into is it its just me more most my no nor not of on only or other our out
        over own same she should so some such than that the their them then there these they this
        those through to too until up us very was we were what when where which while who whom why
        will with would you your arent cant didnt doesnt dont im isnt ive wont youre""",
    )
)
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

_WORD = re.compile(
    r"""\w+(?:
          \+\+                            # C++
        | (?<!\w\w)(?<!\d)\#(?![^\W\d])   # C#, but not the page#anchor of a link
        | \.(?:[jJ][sS]|NET)\b            # Node.js, ASP.NET
        | (?<=\d)(?:\.\d+)+               # 3.11.2
        | ['’](?:s|t|re|ve|ll|d|m)\b
        | )
    | \.(?<![\w.]\.)[nN][eE][tT]\b""",
    re.VERBOSE,
)
# These scripts put no spaces between words, so each character is a word and a word is a phrase.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD_OR_CHARACTER = f"(?x)[{_UNSPACED}]|" + _WORD.pattern.replace(r"\w+", rf"[^\W{_UNSPACED}]+", 1)
_MAYBE_UNSPACED = re.compile(rb"[\xe0\xe3-\xed]")  # how those begin in UTF-8
_PUNCTUATION = b'!"$%&()*,-/:;<=>?@[\\]^`{|}~'  # all that _WORD never looks at
_SEPARATORS = bytes.maketrans(_PUNCTUATION + b"\n", b" " * (len(_PUNCTUATION) + 1))
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_TERM = re.compile(r'(-(?!-))?(?:"([^"]*)"?|([^\s"]+))')
_QUOTES = str.maketrans("“”„«»", '"""""')
_LAYOUT = re.compile(r"^(?:`{3,}.*|#{1,6} |- )", re.MULTILINE)

# The stemmer keeps state, and both the worker thread and the loop use it.
_stemmer = Stemmer("english", 0)
_stemming = Lock()


class Document(NamedTuple):
    """Three tsvectors, each a superset of the last."""

    title: bytes
    keywords: bytes  # the title and the text's most repeated words
    words: bytes


@dataclass(frozen=True, slots=True)
class Query:
    """Tsqueries as text. An empty one asks nothing."""

    loose: str  # the wanted words in any order, which the index answers alone
    exact: str  # the same, with phrases
    excluded: str
    lexemes: frozenset[str]  # the wanted ones


def document(title: str, text: str, most_words: int = MAX_WORDS) -> Document:
    heading = _read(title[:MAX_TITLE_LENGTH])
    # The gap keeps a phrase from running out of the title into the text.
    words = heading + [()] * 8 + _read(text)
    del words[most_words:]
    places: dict[str, bytes] = {}
    for place, word in zip(_numbers(), words, strict=False):
        for lexeme in word:
            places[lexeme] = places[lexeme] + place if lexeme in places else place
    if len(vector := _with_places(places)) > MAX_VECTOR_BYTES:
        return document(title, text, len(words) // 2)
    in_title = dict.fromkeys(chain.from_iterable(heading))
    repeated = {word: len(at) for word, at in places.items() if len(at) > 2}
    commonest = sorted(repeated, key=repeated.__getitem__, reverse=True)
    keywords = islice(filterfalse(in_title.__contains__, commonest), KEYWORDS)
    return Document(_without_places(in_title), _without_places([*in_title, *keywords]), vector)


# These write PostgreSQL's binary form, since parsing a tsvector from text costs more than indexing
# it: a count, then each lexeme with a NUL, how many places it has, and those, in two bytes each.


def _with_places(places: Mapping[str, bytes]) -> bytes:
    if max(map(len, places.values()), default=0) > 2 * MAX_PLACES:
        places = {lexeme: at[: 2 * MAX_PLACES] for lexeme, at in places.items()}
    parts, counts = [len(places).to_bytes(4)], _counts()
    for lexeme, at in places.items():
        parts += lexeme.encode(), counts[len(at)], at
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


def parse_query(text: str) -> Query:
    """Read words, "phrases", -exclusions and OR. Any string is a query."""
    wanted: list[list[list[tuple[int, str]]]] = []  # all of these, each in any of its forms
    excluded = []
    either = False
    for is_excluded, term in _terms(text):
        if term == "OR" and not is_excluded:
            either = bool(wanted)
            continue
        phrase = [(i, word[0]) for i, word in enumerate(_read(term)) if word]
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


def snippet(text: str, query: Query) -> tuple[str, list[tuple[int, int]]]:
    """The line's worth of `text` that holds most of the query, and where its words are in it."""
    text = " ".join(_LAYOUT.sub("", _indexed_part(text)).split())
    pattern = _pattern(text)
    hits = {
        word
        for piece in (set(_pieces(text)) if query.lexemes else ())
        if not query.lexemes.isdisjoint(chain.from_iterable(_vocabulary[piece]))
        for word in set(_words(piece.decode()))
        if not query.lexemes.isdisjoint(_lexemes(word))
    }
    found = (match for match in pattern.finditer(text) if match[0] in hits)
    matches = list(islice(found, 30)) if hits else []

    def covered(index: int) -> int:
        end = matches[index].start() + SNIPPET_LENGTH * 2 // 3
        return len({m[0].lower() for m in matches[index:] if m.end() <= end})

    start = 0
    if matches:
        first = matches[max(range(len(matches)), key=covered)].start()
        if (start := max(0, first - SNIPPET_LENGTH // 4)) > 0:
            start = text.find(" ", start, first) + 1 or start
    end = start + SNIPPET_LENGTH
    if end < len(text) and (space := text.rfind(" ", end - 30, end)) > 0:
        end = space
    lead, tail = "…" * (start > 0), "…" * (end < len(text))
    shift = len(lead) - start
    spans = [
        (m.start() + shift, m.end() + shift) for m in matches if start <= m.start() < m.end() <= end
    ]
    return lead + text[start:end] + tail, spans


def _indexed_part(text: str) -> str:
    text = text[:MAX_BYTES]
    if text.isascii():
        return text
    capped = text.encode(errors="replace")[:MAX_BYTES].decode(errors="ignore")
    # In slices, because ordering a long run of accents takes quadratic time.
    slices = (capped[start : start + 1000] for start in range(0, len(capped), 1000))
    return "".join(unicodedata.normalize("NFC", part) for part in slices)


def _pattern(text: str) -> re.Pattern[str]:
    """The wide ranges are slow to compile, so they wait for a text that may need them."""
    has_unspaced = not text.isascii() and _MAYBE_UNSPACED.search(text.encode())
    return re.compile(_WORD_OR_CHARACTER) if has_unspaced else _WORD


def _words(text: str) -> list[str]:
    text = _indexed_part(text)
    return _pattern(text).findall(text)


class _Vocabulary(dict[bytes, tuple[Lexemes, ...]]):
    """The words of each piece of text seen lately, so that most pieces cost one look-up."""

    def __missing__(self, piece: bytes) -> tuple[Lexemes, ...]:
        if piece.isalpha():
            words: tuple[Lexemes, ...] = (_lexemes(piece.decode()),)
        elif piece[:-1].isalpha() and piece.endswith(b"."):
            words = self[piece[:-1]]
        else:
            words = tuple(map(_lexemes, _words(piece.decode())))
        if len(piece) <= MAX_WORD_LENGTH:
            if len(self) >= VOCABULARY:
                self.clear()
            self[piece] = words
        return words


_vocabulary = _Vocabulary()


def _read(text: str) -> list[Lexemes]:
    """Each word's lexemes: `map(_lexemes, _words(text))`, several times faster."""
    return reduce(iadd, map(_vocabulary.__getitem__, _pieces(_indexed_part(text))), [])


def _pieces(text: str) -> list[bytes]:
    return text.encode().translate(_SEPARATORS).split()


def _lexemes(word: str) -> Lexemes:
    """What a word is found by, most specific first. None holds a character special to tsquery."""
    if len(word) > MAX_WORD_LENGTH:
        return ()
    if word in ACRONYMS:
        return (word.lower(),)
    word = _fold(word).removesuffix("'s").replace("'", "")
    if word in STOP_WORDS or not word.strip("_"):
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
        whole = _lexemes(name + suffix)[:1]
        return _distinct(*whole, *_lexemes(name), ".net" if suffix == "net" else "js")
    if "." in name:
        return _distinct(word, *_lexemes(name))  # 3.11 finds 3.11.2
    if "_" in word:
        return _distinct(word, *chain.from_iterable(map(_lexemes, word.split("_"))))
    return (word,)


def _distinct(*lexemes: str) -> Lexemes:
    return tuple(dict.fromkeys(lexemes))


def _fold(word: str) -> str:
    if word.isascii():
        return word.lower()
    word = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", word.replace("’", "'")).casefold())
    # Compatibility forms can expand to spaces and brackets, which tsvector would read as syntax.
    return re.sub(r"[^\w.+#']", "", unicodedata.normalize("NFC", word))[:MAX_WORD_LENGTH]


def _terms(text: str) -> Iterator[tuple[bool, str]]:
    """Each word or phrase and whether it is excluded, up to the limit on words."""
    room = MAX_QUERY_WORDS
    for minus, quoted, bare in _TERM.findall(text[:MAX_QUERY_LENGTH].translate(_QUOTES)):
        words = _words(quoted or bare)[:room]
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
