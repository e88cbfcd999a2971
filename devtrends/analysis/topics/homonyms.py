"""Whether "Go", "Rust", "Swift", "C" and their like are names in a title, or ordinary English."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_LISTS = ("never", "unless", "before", "after", "not_before", "not_after")
_MINOR = frozenset({"with", "from", "into", "over", "onto", "upon", "than", "dotnet"})
_JOINERS = frozenset({"to", "and", "or"})
_AUXILIARIES = frozenset({"can", "could", "will", "would", "should", "must", "let", "make", "made"})
_PLURAL = re.compile(r"\w{2,}[^su]s")
_VERSION = re.compile(r"v?[1-9]\d?")  # "1.22" is two words by now


@dataclass(frozen=True, slots=True)
class Homonym:
    """One table of `homonyms.toml`, which explains the points."""

    prior: int
    is_verb: bool
    never: frozenset[str]
    unless: frozenset[str]
    before: frozenset[str]
    after: frozenset[str]
    not_before: frozenset[str]
    not_after: frozenset[str]

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Homonym":
        lists = (frozenset(table.get(key, "").split()) for key in _LISTS)
        return cls(table.get("prior", 0), table.get("is_verb", False), *lists)

    def is_name(self, sentence: "Sentence", at: int) -> bool:
        words = sentence.words
        earlier, previous, word, following, later = (
            words[place] if 0 <= place < len(words) else "" for place in range(at - 2, at + 3)
        )
        left, right = f"{previous}-{word}", f"{word}-{following}"
        phrases = (left, right, f"{earlier}-{left}", f"{left}-{following}", f"{right}-{later}")
        if not self.never.isdisjoint(phrases):
            return False
        is_led = previous in self.before or (previous in _JOINERS and earlier in sentence.terms)
        has_subject = not is_led and (
            previous in self.not_before or (self.is_verb and _has_subject(words, at))
        )
        is_followed = (
            following in self.after
            or (not has_subject and _VERSION.fullmatch(following) is not None)
            or sentence.text.startswith(f"{sentence.written[at]}:")
        )
        case = _case_points(sentence.written, at)
        points = self.prior + min(sentence.programming, 2) + 2 * (is_led + is_followed)
        points += max(case, -1) if is_led else case  # people do write "in go"
        # Next to a mark of the name, English resumes: "the Go compiler", "in Go to save money".
        points -= 2 * (has_subject and not is_followed)
        points -= 2 * (following in self.not_after and not is_led and not is_followed)
        points -= 3 * (not self.unless.isdisjoint(words))
        return points > 0


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    written: Sequence[str]
    words: Sequence[str]  # in lower case
    terms: Collection[str]  # those words that name a topic
    programming: int  # how many are about programming


def _has_subject(words: Sequence[str], at: int) -> bool:
    is_plural = at > 0 and _PLURAL.fullmatch(words[at - 1]) is not None
    return is_plural or not _AUXILIARIES.isdisjoint(words[max(at - 3, 0) : at])


def _case_points(written: Sequence[str], at: int) -> int:
    word = written[at]
    if word.islower():
        return 0 if all(each.islower() or each.isdigit() for each in written) else -2
    # Title Case leaves only short words in lower case.
    is_sentence = any(len(each) > 3 and each.islower() and each not in _MINOR for each in written)
    if len(word) > 3 and word.isupper():  # SWIFT
        return -1
    return 2 if at and is_sentence else 0
