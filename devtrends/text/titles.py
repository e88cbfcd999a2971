"""What a title can say about which article it heads."""

import re
from collections.abc import Collection, Iterable

from devtrends.text.common_words import NO_SUBJECT
from devtrends.text.words import bare

Title = tuple[bytes, ...]  # its words, without typography

_MAX_CHARACTERS = 500
_DECORATION = re.compile(
    r"^(?:show|launch) hn: ?|[\[(](?:pdf|video|audio|slides|podcast|paper|oc)[\])]\s*$", re.I
)
_SITE_SUFFIX = re.compile(r" [|·•–—-] ([^|·•–—]{2,40})$")
# Signs that tell names apart, and would otherwise go with the punctuation.
_SIGN = re.compile(r"(?<=\w)(?:\+\+?|#)(?!\w)")
_SIGN_NAMES = {"+": "plus", "++": "plusplus", "#": "sharp"}
_VERSION = re.compile(
    r"(?:\bv|(?<![\d.]))\d+(?:\.\d+)+(?:[-.]?[a-z]+[-.]?\d*)?|\bv\d+\b|#\d+"
    r"|\b(?:part|pt|issue|episode|ep|chapter|no|week|day|vol|volume|build|beta|rc)\.? ?"
    r"(?:\d+|[ivx]+|one|two|three|four|five|six|seven|eight|nine|ten)\b",
    re.I,
)


def normalise(title: str, site: str = "") -> Title:
    """`site` is the link's host: its name at the end of a title is dropped."""
    title = _DECORATION.sub("", title[:_MAX_CHARACTERS])
    if site and (suffix := _SITE_SUFFIX.search(title)):
        name = b"".join(word for word in bare(suffix[1]) if word not in (b"the", b"blog"))
        if name.isalpha() and len(name) > 2 and name in b"".join(bare(site)):
            title = title[: suffix.start()]
    return tuple(bare(_SIGN.sub(lambda sign: _SIGN_NAMES[sign[0]], title)))


def subject(title: Title) -> set[bytes]:
    """The words that say what it is about."""
    return {word for word in title if word.decode() not in NO_SUBJECT}


def is_distinctive(title: Title) -> bool:
    """Is it unlikely that two different articles have this title in one week?"""
    length = sum(map(_weight, title))
    names = sum(_weight(word) for word in subject(title) if not word.lstrip(b"v")[:1].isdigit())
    numbers = sum(word.lstrip(b"v").isdigit() for word in title)
    # "Emacs 27.1 released" has one name, but its version makes it a single event.
    return length >= 4 and (names >= 2 or (names >= 1 and numbers >= 2))


def _weight(word: bytes) -> float:
    """In scripts without spaces, `bare` gives characters, and two make about a word."""
    return 0.5 if len(word) in (3, 4) and word[0] >= 0xE0 else 1


def fits(title: Title, text_words: Collection[bytes]) -> bool:
    """Does the text speak of what the title announces? True where there is no title."""
    wanted = subject(title) or set(title)
    text = b" %b " % b" ".join(text_words)  # far quicker to search than the list
    return not wanted or 2 * sum(b" %b " % word in text for word in wanted) > len(wanted)


def count_different(titles: Iterable[Title], enough: int) -> int:
    """How many different titles, up to `enough`. One that only extends another is not different."""
    kept: list[set[bytes]] = []
    for title in sorted(set(titles), key=lambda title: (len(title), title)):
        if title and not any(other.issubset(title) for other in kept):
            kept.append(set(title))
            if len(kept) == enough:
                break
    return len(kept)


def series(title: str) -> tuple[Title, Title]:
    """A title without its version or part numbers, and those numbers."""
    title = title[:_MAX_CHARACTERS]
    numbers = bare(" ".join(_VERSION.findall(title)))
    return normalise(_VERSION.sub(" ", title)), tuple(numbers)
