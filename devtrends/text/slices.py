"""Work on a long text a slice at a time: its millions of words at once would fill the memory."""

from collections.abc import Iterator

_SLICE = 1 << 18  # characters


def slices(text: str, before: str) -> Iterator[str]:
    """All of `text`, cut only in front of `before`."""
    at = 0
    while (end := text.find(before, at + _SLICE)) >= 0:
        yield text[at:end]
        at = end
    yield text[at:]


def single_spaced(text: str) -> str:
    if len(text) < _SLICE:
        return " ".join(text.split())
    return " ".join(filter(None, (" ".join(part.split()) for part in slices(text, " "))))
