"""Titles, URLs and texts as the plain words that rules and weights are keyed by."""

import re
import unicodedata
from urllib.parse import unquote

# "C++20" is "C++" and "20"; "C#" is a word, and "issue#12" two.
_WORD = re.compile(r"[^\W_]+(?:\+\+|(?<=\b[CcFf])#)?")
# Not the end of a host's name, which "ASP.NET" is told from by its capital.
_DOTNET = re.compile(r"\.(?:N(?:ET|et)|(?<![\w.]\.)net)\b")
# Degrees, and a middle initial.
_NOT_A_WORD = re.compile(r"° ?C\b|C\.(?<=[a-z] C\.)(?<!\b[Ii]n C\.)(?= [A-Z])")
_URL = re.compile(r"(?:[^:/?#]*://)?(?:[^/?#]*@)?(?:www\.)?([^/?#:]*)[^/?#]*([^?#]*)")
_URL_WORD = re.compile(r"[a-z]+(?:\+\+|\d{1,2}(?![a-z\d]))?")
_ASCII_MARKS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"+#" else ord(" ") for byte in range(256)
)
_WIDE_MARKS = re.compile(rb"\xe2\x80[\x80-\xbf]|\xc2[\xa0-\xbf]")  # quotes, dashes, spaces


def split(text: str) -> list[str]:
    """The words of `text` in their own case, cut at every mark but those of `C++` and `C#`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("♯", "#")
    return _WORD.findall(_DOTNET.sub(" dotnet", _NOT_A_WORD.sub(" ", text)))


def lowered(text: str) -> list[str]:
    if text.isascii() and text.replace(" ", "").isalnum():  # most terms, and loading is hurried
        return text.lower().split()
    return [word.lower() for word in split(text)]


def prose_words(text: str) -> list[str]:
    """Nearly what `lowered` gives, at a fifth of the cost."""
    data = text.replace(".NET", " dotnet").lower().encode(errors="ignore")
    if not text.isascii():
        data = _WIDE_MARKS.sub(b" ", data)
    return data.translate(_ASCII_MARKS).decode().split()


def split_url(url: str) -> tuple[str, list[str]]:
    """The host without `www`, and the path's segments, in lower case. Any string will do."""
    host, path = _URL.match(url.lower()).groups()  # type: ignore[union-attr]  # all is optional
    return host, [segment for segment in unquote(path).split("/") if segment]


def url_words(part: str) -> list[str]:
    return _URL_WORD.findall(part)
