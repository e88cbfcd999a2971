"""The terms of a title that can rise: its words, with names kept whole, and its short phrases."""

import re
import unicodedata

_MAX_TITLE = 300  # characters; a social post's "title" can be a page long
_MAX_WORD = 40

# A word keeps its inner marks and what a name ends in; the last branch is what parts two phrases.
_TOKEN = re.compile(
    r"""(?:\.(?<![\w.]\.)(?=net\b))? [^\W_]+ (?: [-._'&][^\W_]+ | /(?<=[a-z]{2}/)\d(?:\.\d)?\b )*
        (?: \+\+\d* | \#(?<=\b[a-z]\#) )?
      | [^\w\s]""",
    re.VERBOSE | re.IGNORECASE,
)
_LINK = re.compile(r"https?://\S+|(?<!\S)@\S+|&#?\w{1,8};")
# What English hangs on a name: "Rust's", "Rust-based".
_SUFFIX = re.compile(r"(?:'s|-(?:based|like|powered|style|compatible|inspired))(?![\w-])", re.I)
_NUMBER = re.compile(r"v?\d[\d._-]*(?:s|st|nd|rd|th|x|k|m|b|[kmgt]b|ms|-?(?:rc|beta|alpha)[\d.]*)?")
_VERSION = re.compile(r"v?(\d{1,3}(?:\.\d+)?)(?:\.\d+)*")
_TYPOGRAPHY = str.maketrans("’‘‐‑♯", "''--#")

STOP_WORDS = frozenset(
    """
    a about above across after again against all almost already also always am among an and another
    any anyone anything are aren't around as at away back be became because become becomes been
    before behind being below between beyond both but by can can't cannot could couldn't did didn't
    do does doesn't doing don't done dont down during each either else enough even ever every
    everyone everything few for from get gets getting got had has hasn't have haven't having he her
    here him his how however i i'd i'll i'm i've if in inside instead into is isn't it its itself
    just least less let lets like many may maybe me might more most much must my myself need needs
    never no nobody nor not nothing now of off often on once one only onto or other others our out
    over own per really same shall she should shouldn't since so some someone something still such
    than that the their them then there these they they're thing things this those though through
    to too toward towards under until up upon us use used uses using versus very via vs want was
    wasn't way ways we we'll we're we've were what when where whether which while who whom whose why
    will with within without won't would yet you you'll you're you've your yourself
    two three four five six seven eight nine ten first second third last next
    make makes making made build building built create creating write writing wrote written learn
    learned
    know new good best better great top easy simple free part pt episode ep chapter vol
    volume issue edition newsletter digest weekly monthly daily roundup update updates updated
    announcing announces announced announcement introducing introduces introduction intro release
    releases released launch launches launched available version guide tutorial video pdf audio
    slides podcast show ask tell hn psa til re says said
    today tomorrow yesterday day days week weeks month months year years
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb mar apr jun jul aug sep sept oct nov dec
    hi hello hey please thanks guys think thoughts come comes coming try trying take takes
    de la el le les en et un une und der die das des du los las para por con que em um uma com
    """.split()  # noqa: SIM905  # as a list it would run to 400 lines
)


def tokens(title: str) -> list[str]:
    """Words as written, and the punctuation between them."""
    title = title[:_MAX_TITLE]
    if not title.isascii():
        title = unicodedata.normalize("NFKC", title).translate(_TYPOGRAPHY)[:_MAX_TITLE]
    return _TOKEN.findall(_SUFFIX.sub("~", _LINK.sub("|", title)))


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
    if word in STOP_WORDS or len(word) > _MAX_WORD:
        return False
    if len(word) == 1:
        return word in "cr"
    return not _NUMBER.fullmatch(word)
