"""The terms of a title that can rise: its words, with names kept whole, and its short phrases."""

import re
import unicodedata

from devtrends.text.common_words import NO_TERM
from devtrends.text.words import INVISIBLE, WORD

VERSION = 1  # raise it when a title's terms change, so that stored stories get theirs again
_MAX_TITLE = 300  # characters; a social post's "title" can be a page long
_MAX_WORD = 40

# Words joined into one name (youtube-dl, C++20, HTTP/3), or a mark, which parts two phrases.
_TOKEN = re.compile(
    rf"""(?:{WORD})(?:(?<=\w)[-.'&]?(?=\w)(?:{WORD}) | (?<=\+)\d+ | /(?<=[a-z]{{2}}/)\d(?:\.\d)?\b)*
      | [^\w\s]""",
    re.VERBOSE | re.IGNORECASE,
)
_LOOSE_UNDERSCORES = re.compile(r"__+|\b_|_\b")
_LINK = re.compile(r"https?://\S+|(?<!\S)@\S+|&#?\w{1,8};")
# What English hangs on a name: "Rust's", "Rust-based".
_SUFFIX = re.compile(r"(?:'s|-(?:based|like|powered|style|compatible|inspired))(?![\w-])", re.I)
_NUMBER = re.compile(r"v?\d[\d._-]*(?:s|st|nd|rd|th|x|k|m|b|[kmgt]b|ms|-?(?:rc|beta|alpha)[\d.]*)?")
_VERSION = re.compile(r"v?(\d{1,3}(?:\.\d+)?)(?:\.\d+)*")
_TYPOGRAPHY = str.maketrans("’‘‐‑♯", "''--#")


def tokens(title: str) -> list[str]:
    """Words as written, and the punctuation between them."""
    title = title[:_MAX_TITLE]
    if not title.isascii():
        title = unicodedata.normalize("NFKC", INVISIBLE.sub("", title)).translate(_TYPOGRAPHY)[
            :_MAX_TITLE
        ]
    title = _SUFFIX.sub("~", _LINK.sub("|", title))
    return _TOKEN.findall(_LOOSE_UNDERSCORES.sub(" ", title) if "_" in title else title)


def spelled_terms(title: str) -> dict[str, str]:
    """Each term in lower case, with how the title writes it.

    A phrase is two neighbouring words, two joined by "of", or a name and its version.
    """
    found = {}
    head = ""  # the start of a phrase that the next word would complete
    for token in tokens(title):
        word = token.lower()
        if word == "of" and head and " " not in head:
            head += " of"
        elif _is_term(word):
            found[word] = token
            if head:
                found[f"{head.lower()} {word}"] = f"{head} {token}"
            head = token
        else:
            if head and " " not in head and (version := _VERSION.fullmatch(word)):
                found[f"{head.lower()} {version[1]}"] = f"{head} {version[1]}"
            head = ""
    return found


def _is_term(word: str) -> bool:
    if word in NO_TERM or len(word) > _MAX_WORD:
        return False
    if len(word) == 1:
        return word in "cr"
    return not _NUMBER.fullmatch(word)
