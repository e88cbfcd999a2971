"""The places that all requests share, given out so that no kind of request can take them all."""

import asyncio
import heapq
import itertools
import math
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum, auto


class Lane(IntEnum):  # which hashes far more quickly than a plain Enum
    PROVEN = auto()  # a source whose last poll was answered, an alert or a command
    PAGE = auto()
    NEW = auto()  # a source that was never polled
    FAILING = auto()  # a source whose last poll failed, or a repeated attempt


# The share of the pool that these lanes may hold together, rounded up.
_SHARES = (({Lane.PAGE, Lane.NEW, Lane.FAILING}, 0.9), ({Lane.FAILING}, 0.5))


@dataclass(frozen=True, slots=True)
class Ticket:
    lane: Lane = Lane.PROVEN
    deadline: float = 0  # within a lane the earliest goes first, and then the first to come


class Pool:
    """A semaphore whose next free place goes to the waiting lane that holds the fewest."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held: Counter[Lane] = Counter()
        self._arrivals = itertools.count()
        self._waiting: dict[Lane, list[tuple[float, int, asyncio.Future[None]]]] = {
            lane: [] for lane in Lane
        }

    async def acquire(self, ticket: Ticket) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting[ticket.lane], (ticket.deadline, next(self._arrivals), turn))
        self._give_out()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # it was given a place in the same instant
                self.release(ticket)
            raise

    def release(self, ticket: Ticket) -> None:
        self._held[ticket.lane] -= 1
        self._give_out()

    def _give_out(self) -> None:
        while self._held.total() < self._size:
            lanes = [lane for lane, line in self._waiting.items() if line and self._has_room(lane)]
            if not lanes:
                return
            lane = min(lanes, key=self._held.__getitem__)
            _, _, turn = heapq.heappop(self._waiting[lane])
            if not turn.cancelled():
                self._held[lane] += 1
                turn.set_result(None)

    def _has_room(self, lane: Lane) -> bool:
        return all(
            sum(self._held[each] for each in lanes) < math.ceil(self._size * share)
            for lanes, share in _SHARES
            if lane in lanes
        )
