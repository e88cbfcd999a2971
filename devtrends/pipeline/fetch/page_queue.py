"""Which due page goes next: the newest of those whose host has a place free."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from devtrends.config.settings import FetchSettings
from devtrends.store.article_pages import DuePage
from devtrends.text.urls import site


@dataclass(frozen=True, slots=True)
class _Waiting:
    host: str
    page: DuePage


class PageQueue:
    """The front of the line that is in the database. Pages get half of `fetch.concurrency`."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._running: Counter[str] = Counter()  # by host
        self._silent: set[str] = set()  # hosts that did not answer for their last page

    def __len__(self) -> int:
        return len(self._waiting)

    def replace(self, pages: Iterable[DuePage]) -> None:
        """`pages` are newest first."""
        self._waiting = [_Waiting(site(page.url), page) for page in pages]
        self._silent &= {waiting.host for waiting in self._waiting} | self._running.keys()

    def take(self, settings: FetchSettings) -> DuePage | None:
        """A page that may start now. Call `finish` when it has ended."""
        places = max(2, settings.concurrency // 2)
        if self._running.total() >= places:
            return None
        # A host keeps a place for its feeds, and leaves one for other hosts' pages.
        per_host = max(1, min(settings.per_host, places) - 1)
        silent = sum(count for host, count in self._running.items() if host in self._silent)
        passed = self._silent if silent >= places // 2 else ()
        for index, waiting in enumerate(self._waiting):
            if self._running[waiting.host] < per_host and waiting.host not in passed:
                self._running[waiting.host] += 1
                return self._waiting.pop(index).page
        return None

    def finish(self, page: DuePage, *, was_answered: bool) -> None:
        host = site(page.url)
        self._running -= Counter([host])
        if was_answered:
            self._silent.discard(host)
        else:
            self._silent.add(host)
