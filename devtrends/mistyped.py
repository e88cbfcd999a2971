"""What a mistyped name may have meant."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

_LONGEST = 100  # characters; a comparison takes quadratic time


def did_you_mean(
    name: str, known: Iterable[str], *, fold: Callable[[str], str] = str.lower, cutoff: float = 0.6
) -> str | None:
    """The question that offers the closest known name, if any is close."""
    spellings = {fold(each): each for each in known}
    close = get_close_matches(fold(name)[:_LONGEST], spellings, n=1, cutoff=cutoff)
    return f'did you mean "{spellings[close[0]]}"?' if close else None
