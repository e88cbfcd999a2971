"""How the stages reach each other without knowing each other. `assembly` connects them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


class Signal:
    """Send it after the commit. It carries nothing: the work to do is in the database."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[], None]] = []

    def connect(self, *listeners: Callable[[], None]) -> None:
        self._listeners += listeners

    def send(self) -> None:
        for listener in self._listeners:
            listener()


class Signals:
    def __init__(self) -> None:
        self.ticked = Signal()
        self.woken = Signal()  # a command has left work in the database
        self.pool_freed = Signal()  # due sources that found no place now would
        self.polls_concluded = Signal()
        self.page_refused = Signal()
        self.entries_changed = Signal()
        self.stories_settled = Signal()  # no changed entry is left waiting
        self.alarms_changed = Signal()
        self.notices_posted = Signal()


LOW_DISK_BYTES = 10_000_000  # of replies, for one source in a day


@dataclass
class Brakes:
    """Reasons for work that can wait to do so."""

    is_stopping: bool = False
    is_disk_low: bool = False
    starved: set[str] = field(default_factory=set)  # budgets that a source is waiting for
    received_today: Counter[int] = field(default_factory=Counter)  # bytes of new replies, by source

    def is_filling_disk(self, source_id: int) -> bool:
        return self.is_disk_low and self.received_today[source_id] > LOW_DISK_BYTES
