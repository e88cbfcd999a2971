"""What a title can say about which article it heads."""

import re
from collections.abc import Collection, Iterable

from devtrends.analysis.duplicates.fingerprint import words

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
# A title made of these alone could head any site's post.
_COMMON = frozenset(
    b"""
    a about after again all also am an and any are as at back be been before but by can come could
    d did do does doing don down for from get gets getting go going got had has have he here how i
    if in into is isn it its just last let like ll m made make making may me more most much my new
    next no not now of off on one only or other our out over re s she should so some still t than
    that the their them then there these they thing things this those to too two up us use using ve
    very was we were what when where which who why will with without would you your
    announcement announcements announcing annual article articles ask available best beta blog bug
    bugs build building built change changelog changes chapter coming community daily day days
    digest discussion edition end episode favorite final first fix fixes friday good goodbye guide
    happy hello hi hiring hn holidays home important improvements interesting intro introducing
    introduction issue job latest learned learning lessons link links list look looking maintenance
    meeting minor monday month monthly news newsletter notes open part patch performance personal
    podcast post posts progress project projects questions quick random read reading recap release
    released releases report retrospective review roundup saturday security series site soon stable
    start started state status summary sunday team thank thanks thoughts thread thursday time tips
    today top tricks tuesday untitled update updated updates v version website wednesday week
    weekend weekly welcome work working world wrap year years yet
    beginner beginners developer developers learn programming software tutorial
    january february march april june july august september october november december christmas
    merry access attention browser checking denied enable error forbidden found loading log
    login moment page please required sign unavailable wait
    advisory agenda answers anniversary asked bulletin call careers conference contact customers
    downtime event events faq feature features feedback frequently general highlights incident
    join launch major meetup message minutes morning night notice outage papers planned plans
    policy press privacy product quarter quarterly results roadmap scheduled service services
    show survey tell terms tonight upcoming users webinar spring summer autumn fall winter
    """.split()
)


def normalise(title: str, site: str = "") -> Title:
    """`site` is the link's host: its name at the end of a title is dropped."""
    title = _DECORATION.sub("", title[:_MAX_CHARACTERS])
    if site and (suffix := _SITE_SUFFIX.search(title)):
        name = b"".join(word for word in words(suffix[1]) if word not in (b"the", b"blog"))
        if name.isalpha() and len(name) > 2 and name in b"".join(words(site)):
            title = title[: suffix.start()]
    return tuple(words(_SIGN.sub(lambda sign: _SIGN_NAMES[sign[0]], title)))


def subject(title: Title) -> set[bytes]:
    """The words that say what it is about."""
    return {word for word in title if word not in _COMMON}


def is_distinctive(title: Title) -> bool:
    """Is it unlikely that two different articles have this title in one week?"""
    length = sum(map(_weight, title))
    names = sum(_weight(word) for word in subject(title) if not word.lstrip(b"v")[:1].isdigit())
    numbers = sum(word.lstrip(b"v").isdigit() for word in title)
    # "Emacs 27.1 released" has one name, but its version makes it a single event.
    return length >= 4 and (names >= 2 or (names >= 1 and numbers >= 2))


def _weight(word: bytes) -> float:
    """In scripts without spaces, `words` gives characters, and two make about a word."""
    return 0.5 if len(word) in (3, 4) and word[0] >= 0xE0 else 1


def fits(title: Title, text_words: Collection[bytes]) -> bool:
    """Does the text speak of what the title announces? True where there is no title."""
    wanted = subject(title) or set(title)
    return not wanted or 2 * sum(word in text_words for word in wanted) > len(wanted)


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
    numbers = words(" ".join(_VERSION.findall(title)))
    return normalise(_VERSION.sub(" ", title)), tuple(numbers)
