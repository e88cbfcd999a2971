"""Text as words. Stored documents, terms, fingerprints and topic weights depend on these rules."""

import re
import unicodedata

MAX_WORD_LENGTH = 64

WORD = r"""\w+(?:
      \+\+                            # C++
    | (?<!\w\w)(?<!\d)\#(?![^\W\d])   # C#, but not the page#anchor of a link
    | \.(?:[jJ][sS]|NET)\b            # Node.js, ASP.NET
    | (?<=\d)(?:\.\d+)+               # 3.11.2
    | ['’](?:s|t|re|ve|ll|d|m)\b
    | )
| \.(?<![\w.]\.)[nN][eE][tT]\b"""
_WORD = re.compile(WORD, re.VERBOSE)
# These scripts put no spaces between words, so each character is a word and a word is a phrase.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD_OR_CHARACTER = f"(?x)[{_UNSPACED}]|" + WORD.replace(r"\w+", rf"[^\W{_UNSPACED}]+", 1)
_MAYBE_UNSPACED = re.compile(rb"[\xe0\xe3-\xed]")  # how those begin in UTF-8
_PUNCTUATION = b'!"$%&()*,-/:;<=>?@[\\]^`{|}~'  # all that _WORD never looks at
_SEPARATORS = bytes.maketrans(_PUNCTUATION + b"\n", b" " * (len(_PUNCTUATION) + 1))
_LATIN_ACCENT = re.compile("(?<=[a-z\u00e6-\u02af])[\u0300-\u036f]+")

# Soft hyphens, joiners, marks of direction and variation selectors: no reader sees them.
INVISIBLE = re.compile("[\xad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
# Latin letters that Unicode does not take apart into a letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("łøđðħıŧƀƶǥɨʉĸŋəɛɔɓɗƙƴ", "loddhitbzgiukneeobdky", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th", "ʼ": "'"}
)

_FEW_CHARACTERS = 30
_BYTES = bytes(range(256))
_ASCII = bytes(ord(chr(c).lower()) if c < 128 and chr(c).isalnum() else 32 for c in range(128))
_FOLD_ASCII = _ASCII + _BYTES[128:]
# Thai to Myanmar, Khmer, kana and Han are written without spaces, so a character is a word.
_UNSPACED_RANGES = ((0xE00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))


def split(text: str) -> list[str]:
    """The words as written, with names such as C++, Node.js and 3.11.2 whole."""
    return pattern(text).findall(text)


def pattern(text: str) -> re.Pattern[str]:
    """The wide ranges are slow to compile, so they wait for a text that may need them."""
    has_unspaced = not text.isascii() and _MAYBE_UNSPACED.search(text.encode())
    return re.compile(_WORD_OR_CHARACTER) if has_unspaced else _WORD


def pieces(text: str) -> list[bytes]:
    """A quick first cut that parts no word. Most pieces are a word; `split` finishes the others."""
    return unpunctuated(text).split()


def unpunctuated(text: str) -> bytes:
    """With spaces for the marks that no word holds."""
    return text.encode(errors="replace").translate(_SEPARATORS)


def fold(word: str) -> str:
    """Without case and accents."""
    if word.isascii():
        return word.lower()
    word = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", word.replace("’", "'")).casefold())
    word = word.translate(_PLAIN_LETTERS)
    # Compatibility forms can expand to spaces and brackets, which tsvector would read as syntax.
    return re.sub(r"[^\w.+#']", "", unicodedata.normalize("NFC", word))[:MAX_WORD_LENGTH]


class _Folding(dict[int, str]):
    """A table for str.translate that is filled as characters turn up."""

    def __missing__(self, code: int) -> str:
        if len(self) > 20_000:
            self.clear()
        self[code] = "".join(map(_bare, unicodedata.normalize("NFKD", chr(code)).casefold()))
        return self[code]


def _bare(character: str) -> str:
    category, code = unicodedata.category(character), ord(character)
    is_invisible = category == "Cf" or 0xFE00 <= code <= 0xFE0F
    if is_invisible or unicodedata.combining(character):
        return ""
    if category[0] not in "LNM" or character == "ʼ":
        return " "
    is_unspaced = code >= 0x20000 or any(low <= code <= high for low, high in _UNSPACED_RANGES)
    return f" {character} " if is_unspaced else character


_FOLDING = _Folding()


def bare(text: str) -> list[bytes]:
    """Only the runs of letters and digits, without case and accents: the form that is hashed."""
    if not text.isascii():
        others = set(text.encode("utf-8", "replace").translate(None, _BYTES[:128]).decode())
        if len(others) > _FEW_CHARACTERS:
            text = text.translate(_FOLDING)
        else:  # curly quotes and a dash, typically, which this finds far sooner
            for character in others:
                text = text.replace(character, _FOLDING[ord(character)])
    return text.encode("utf-8", "replace").translate(_FOLD_ASCII).split()
