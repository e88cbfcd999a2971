"""What the opening of a story's text says about its topics."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from devtrends.analysis.topics.vocabulary import Rule, Strength, Vocabulary, lowered

# An article names its subject early; further on come asides, and the cost would grow.
OPENING = 1500
_SUMMARY = 300  # in so few characters, every term is the subject
_MAX_HOMONYMS = 5
_CONTEXT = 50
_SENTENCE_END = re.compile(r"[.!?:]\s|\n")


@dataclass(slots=True)
class Emphasis:
    """On one topic. A term counts 1 and each repeat half; hints add a little."""

    weight: float = 0.0
    is_own: bool = False
    terms: list[str] = field(default_factory=list)


def read_body(vocabulary: Vocabulary, text: str) -> dict[str, Emphasis]:
    """The topics that have a term in the text, the weightiest first."""
    opening = text[:OPENING]
    words = lowered(opening)
    homonyms = vocabulary.homonyms.keys() & words
    places = {at for at, word in enumerate(words) if word in homonyms} if homonyms else ()
    rules = Counter([*vocabulary.find(words, places), *_names(vocabulary, opening, homonyms)])
    found: dict[str, Emphasis] = {}
    for rule, count in rules.most_common():
        if rule.kind:
            emphasis = found.setdefault(rule.topic, Emphasis())
            emphasis.weight += (1 + min(count - 1, 4) / 2) * (2 if len(text) <= _SUMMARY else 1)
            emphasis.is_own |= rule.kind is Strength.OWN
            emphasis.terms.insert(
                0 if rule.kind is Strength.OWN else len(emphasis.terms), rule.term
            )
    for topic, hints in Counter(rule.topic for rule in rules if not rule.kind).items():
        if topic in found:
            found[topic].weight += min(hints, 4) / 4
    return dict(sorted(found.items(), key=lambda item: -item[1].weight))


def _names(vocabulary: Vocabulary, text: str, homonyms: set[str]) -> Iterator[Rule]:
    """Capitalised homonyms, each judged within its sentence as a title would be."""
    places = sorted(
        (match.start(), word)
        for word in homonyms
        for match in re.finditer(rf"{word.title()}(?<!\w{word.title()})(?![\w+#])", text)
    )
    for at, word in islice(places, _MAX_HOMONYMS):
        before = _SENTENCE_END.split(text[max(at - _CONTEXT, 0) : at])[-1]
        after = _SENTENCE_END.split(text[at : at + _CONTEXT])[0]
        words, ordinary = vocabulary.read(before + after)
        if any(each == word and place not in ordinary for place, each in enumerate(words)):
            yield from (rule for rule in vocabulary.find([word]) if rule.kind is not Strength.OWN)
