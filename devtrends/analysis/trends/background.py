"""How common each term usually is: what stands in for a past that is still short."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BACKGROUND = Path(__file__).with_name("background.tsv")


class UsualTerm(NamedTuple):
    term: str
    share: float  # of all titles
    is_plain: bool  # an ordinary English word


def usual_terms() -> Iterator[UsualTerm]:
    for line in BACKGROUND.read_text("utf-8").splitlines()[1:]:
        term, per_million, kind = line.split("\t")
        yield UsualTerm(term, int(per_million) / 1e6, kind == "plain")
