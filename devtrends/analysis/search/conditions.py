"""What a query asks of a story, as a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Phrase = tuple[str, ...]  # a lexeme a word; "" inside it stands for any one word


@dataclass(frozen=True, slots=True)
class Words:
    """A word or phrase, in any of its spellings."""

    phrases: tuple[Phrase, ...]
    in_title: bool = False


@dataclass(frozen=True, slots=True)
class LinksTo:
    host: str
    port: str = ""
    path: str = ""  # empty, or with a slash at its start and none at its end


@dataclass(frozen=True, slots=True)
class Named:
    field: Literal["topic", "source", "group"]
    name: str


@dataclass(frozen=True, slots=True)
class Not:
    part: "Condition"


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Condition", ...]


Leaf = Words | LinksTo | Named
Condition = Leaf | Not | AllOf | AnyOf

NOTHING = AnyOf(())


def join(kind: type[AllOf] | type[AnyOf], parts: Iterable[Condition]) -> Condition:
    """Without needless nesting or repeats."""
    flat = tuple(dict.fromkeys(each for part in parts for each in parts_of(kind, part)))
    return flat[0] if len(flat) == 1 else kind(flat)


def parts_of(kind: type[AllOf] | type[AnyOf], condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, kind) else (condition,)


def negate(condition: Condition) -> Condition:
    return condition.part if isinstance(condition, Not) else Not(condition)


def leaves(condition: Condition, *, is_wanted: bool = True) -> Iterator[tuple[Leaf, bool]]:
    """Each with whether it is wanted, rather than excluded."""
    if isinstance(condition, Not):
        yield from leaves(condition.part, is_wanted=not is_wanted)
    elif isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from leaves(part, is_wanted=is_wanted)
    else:
        yield condition, is_wanted


def is_words(condition: Condition, *, in_title: bool = False) -> bool:
    """Is it wanted words alone, which one tsquery can ask of one document?"""
    if isinstance(condition, AllOf | AnyOf):
        parts = condition.parts
        return bool(parts) and all(is_words(part, in_title=in_title) for part in parts)
    return isinstance(condition, Words) and condition.in_title == in_title


def tsquery(condition: Condition, *, in_order: bool = True) -> str:
    """Of a condition that `is_words`. The index alone can answer one that is not `in_order`."""
    if isinstance(condition, AllOf | AnyOf):
        sign = " & " if isinstance(condition, AllOf) else " | "
        return f"({sign.join(tsquery(part, in_order=in_order) for part in condition.parts)})"
    assert isinstance(condition, Words)
    return f"({' | '.join(_phrase(phrase, in_order) for phrase in condition.phrases)})"


def _phrase(phrase: Phrase, in_order: bool) -> str:
    text, last = f"'{phrase[0]}'", 0
    for place, lexeme in enumerate(phrase):
        if place and lexeme:
            text += f" <{place - last}> '{lexeme}'" if in_order else f" & '{lexeme}'"
            last = place
    return text
