"""How common each term usually is: what stands in for a past that is still short."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

BACKGROUND = Path(__file__).with_name("background.tsv")
RARE = 1e-4  # a share of all titles


class UsualTerm(NamedTuple):
    term: str
    share: float  # of all titles
    is_plain: bool  # an ordinary English word


def usual_terms() -> Iterator[UsualTerm]:
    for line in BACKGROUND.read_text("utf-8").splitlines()[1:]:
        term, per_million, kind = line.split("\t")
        yield UsualTerm(term, int(per_million) / 1e6, kind == "plain")


def usual_share(term: str) -> float | None:
    """None for a term that is rarer than one title in 10,000."""
    return _table()[0].get(term)


def is_plain(word: str) -> bool:
    return word in _table()[1]


@cache
def _table() -> tuple[dict[str, float], set[str]]:
    shares = {usual.term: usual.share for usual in usual_terms() if usual.share > RARE}
    return shares, {usual.term for usual in usual_terms() if usual.is_plain}
