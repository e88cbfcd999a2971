"""Which of an event's terms names it, and how its titles write that."""

from collections import Counter
from collections.abc import Sequence

from devtrends.analysis.trends.background import is_plain
from devtrends.analysis.trends.terms import spelled_terms, tokens
from devtrends.text.common_words import NO_TERM

_MAX_WORDS = 4  # of a label


def is_name(word: str, titles: Sequence[str]) -> bool:
    """Not ordinary English, or else capitalised mid-sentence in these titles, as Zoom was."""
    capitals = 0
    for written in map(tokens, titles):
        spelled = next((each for each in written[1:] if each.lower() == word), None)
        if spelled and sum(each.islower() and each not in NO_TERM for each in written) > 1:
            capitals += -1 if spelled.islower() else 1
    # The table of plain words is short of inflected ones.
    if is_plain(word) or word.endswith(("ed", "ing", "ly")):
        return capitals > 1
    return True


def aptness(term: str, titles: Sequence[str]) -> float:
    """Up to about 3: a name that stands early in its titles, best with its version."""
    words = [word for word in term.split() if word != "of"]
    names = sum(word[0].isdigit() or is_name(word, titles) for word in words) / len(words)
    places = [
        next((n for n, each in enumerate(tokens(title)) if each.lower() == words[0]), 0)
        for title in titles
    ]
    return 1.5 * names + 0.5 * words[-1][0].isdigit() + 1 / (1 + sum(places) / len(places) / 3)


def label(term: str, titles: Sequence[str]) -> str:
    """The term as its titles write it, and longer by the words that they all put beside it."""
    spellings = Counter(spelled_terms(title).get(term, term) for title in titles)
    words = spellings.most_common(1)[0][0].split()
    for step in (-1, 1):
        while len(words) < _MAX_WORDS and (more := _neighbour(words, step, titles)):
            words = [more, *words] if step < 0 else [*words, more]
    return " ".join(words)


def _neighbour(words: Sequence[str], step: int, titles: Sequence[str]) -> str | None:
    """The word that every title has just before these, or just after."""
    wanted, found = [word.lower() for word in words], []
    for written in map(tokens, titles):
        lower = [each.lower() for each in written]
        start = next((n for n in range(len(lower)) if lower[n : n + len(wanted)] == wanted), None)
        if start is None or not 0 <= (at := start + (len(wanted) if step > 0 else -1)) < len(lower):
            return None
        found.append(written[at])
    word = found[0].lower()
    if any(each.lower() != word for each in found) or word in NO_TERM or not word[0].isalnum():
        return None
    if word[0].isdigit():
        return found[0] if step > 0 else None
    # Copies of one title agree on every word, so there only a name counts.
    is_one_wording = len({title.lower() for title in titles}) == 1
    may_be_plain = not is_one_wording and (len(words) == 1 or not any(map(str.islower, found)))
    return found[0] if may_be_plain or is_name(word, titles) else None
