"""The edits that an article suffers when it is republished, for the dedup benchmark."""

import random
import re
from collections.abc import Callable

Edit = Callable[[str, random.Random], str]

_HEADERS = (
    "This post first appeared on {site}.",
    "By {name} | {number} minute read | Originally published at https://{site}/posts/{number}",
    "Editor's note: we are republishing this piece by {name} with permission. It first ran on "
    "{site}, where {number} readers discussed it. The views are the author's own, and some links "
    "may have changed since then.",
)
_FOOTERS = (
    "The post appeared first on {site}.",
    "Thanks for reading! Follow {name} for more, and join {number} subscribers at {site}.",
    "About the author: {name} writes about software and much else at {site}. If you enjoyed this "
    "story, share it with a friend, leave a comment below or sign up for our weekly letter, which "
    "reaches {number} people. All rights reserved.",
)
_TYPOGRAPHY = str.maketrans({"'": "’", "’": "'", '"': "“", "“": '"', "-": "–", "—": " -- "})


def _filled(forms: tuple[str, ...], rng: random.Random) -> str:
    name = "".join(rng.choices("aeioubdklmnrst", k=7))
    return rng.choice(forms).format(site=f"{name}.example", name=name, number=rng.randrange(9999))


def header(text: str, rng: random.Random) -> str:
    return f"{_filled(_HEADERS, rng)}\n\n{text}"


def footer(text: str, rng: random.Random) -> str:
    return f"{text}\n\n{_filled(_FOOTERS, rng)}"


def typography(text: str, rng: random.Random) -> str:
    text = text.translate(_TYPOGRAPHY).replace("...", "…").replace("fi", "ﬁ").replace("\n", "\r\n")
    return text.replace(". ", ".\xa0 ").upper()


def light_edits(text: str, rng: random.Random, rate: float = 0.03) -> str:
    """Replace, drop or add to this share of the words."""
    return " ".join(
        rng.choice(("quite", "", f"{word} really")) if rng.random() < rate else word
        for word in text.split()
    )


def sentences(text: str, rng: random.Random) -> str:
    """Drop one sentence in ten."""
    parts = re.split(r"(?<=[.!?])\s+", text)
    dropped = set(rng.sample(range(len(parts)), len(parts) // 10))
    return " ".join(part for i, part in enumerate(parts) if i not in dropped)


def cut_ending(text: str, rng: random.Random) -> str:
    """Keep 50% to 90%."""
    return text[: int(len(text) * rng.uniform(0.5, 0.9))]


def everything(text: str, rng: random.Random) -> str:
    for edit in (cut_ending, light_edits, header, footer, typography):
        text = edit(text, rng)
    return text


def in_han(text: str) -> str:
    """Each word as two Han characters, without spaces: the shape of Chinese, not its meaning."""

    def characters(word: re.Match[str]) -> str:
        rng = random.Random(word[0].strip().lower())
        return chr(0x4E00 + rng.randrange(3000)) + chr(0x4E00 + rng.randrange(3000))

    return re.sub(r"\w+ ?", characters, text)


EDITS: dict[str, Edit] = {
    "header": header,
    "footer": footer,
    "typography": typography,
    "3% of words edited": light_edits,
    "10% of sentences dropped": sentences,
    "10-50% cut from the end": cut_ending,
    "cut, edits, header, footer, typography": everything,
}
