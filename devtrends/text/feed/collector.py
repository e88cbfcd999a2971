"""A feed's items as they are read, the good and the bad."""

from devtrends.model import Failure, Mention, Normalized, Outcome
from devtrends.text.feed.limits import MAX_ITEMS, OverLimit

_ANYTHING = "a title, a link or a text"
_BLANK_SHARE = 0.25  # more blank items than this are a broken template, not a slip


class ItemCollector:
    def __init__(self) -> None:
        self.seen = 0
        self._blanks = 0
        self._mentions: list[Mention] = []
        self._rejects: list[str] = []

    def add(self, mention: Mention, *, has_fields: bool = False) -> None:
        """`has_fields`: the item has its usual fields, so if it is dated it was posted blank."""
        if not _says_something(mention):
            if not (has_fields and mention.published_at):
                return self.reject(_ANYTHING, "none of them")
            self._blanks += 1
        self._mentions.append(mention)
        return self._count()

    def reject(self, expected: str, found: str) -> None:
        self._rejects.append(f"items[{self.seen}]: expected {expected}, found {found}")
        self._count()

    def normalized(self, skip_hours: frozenset[int] = frozenset()) -> Normalized:
        if self._blanks > _BLANK_SHARE * self.seen:
            self._mentions = list(filter(_says_something, self._mentions))
            self._rejects += [f"items: expected {_ANYTHING}, found all blank"] * self._blanks
        if self._rejects and not self._mentions:
            raise Failure(Outcome.DRIFT, self._rejects[0])
        mentions, rejects = tuple(self._mentions), tuple(self._rejects)
        return Normalized(mentions=mentions, rejects=rejects, skip_hours=skip_hours)

    def _count(self) -> None:
        self.seen += 1
        if self.seen > MAX_ITEMS:
            raise OverLimit(MAX_ITEMS, "items")


def _says_something(mention: Mention) -> bool:
    return bool(mention.title or mention.url or mention.content)
