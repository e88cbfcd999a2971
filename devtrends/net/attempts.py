"""Repeats a request while that may help: the budget, the backoff and the pauses in one loop."""

import random
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from devtrends.clock import Clock
from devtrends.model import Failure, Outcome
from devtrends.net.addresses import target
from devtrends.net.budget import Charge, NoBudget, Purse
from devtrends.net.headers import retry_at
from devtrends.net.http import Http, Reply, Unreachable
from devtrends.net.pacing import host_settings

T = TypeVar("T")

BLOCKED_FACTOR = 5
# A longer wait is a due time in the database, not a sleep.
LONGEST_WAIT = timedelta(seconds=20)
_UNBILLED = (Outcome.BLOCKED, Outcome.DEFERRED)
_UNSTATED_PAUSE = 60  # times `fetch.backoff`


async def repeat(
    attempt: Callable[[Charge], Awaitable[T]],
    *,
    cost: float,
    attempts: int,
    backoff: timedelta,
    purse: Purse,
    clock: Clock,
) -> T:
    """Run `attempt` until it returns or its failure is final. Each run is paid for by itself."""
    last: Failure | None = None
    for number in range(attempts):
        if last is not None:
            wait = _wait(last, backoff * 2 ** (number - 1), clock.now())
            if wait is None:
                break
            await clock.sleep(wait.total_seconds())
        try:
            async with purse.reserve(cost) as charge:
                try:
                    return await attempt(charge)
                except Failure as failure:
                    if failure.outcome in _UNBILLED or isinstance(failure, Unreachable):
                        charge.billed = 0
                    raise
        except NoBudget as failure:
            raise last or failure from None
        except Failure as failure:
            last = failure
    assert last is not None
    raise last


def _wait(failure: Failure, backoff: timedelta, now: datetime) -> timedelta | None:
    if failure.outcome not in (Outcome.TRANSIENT, Outcome.BLOCKED):
        return None
    if failure.outcome is Outcome.BLOCKED:
        backoff *= BLOCKED_FACTOR
    asked = failure.retry_at - now if failure.retry_at else timedelta()
    if asked > LONGEST_WAIT:
        return None
    return max(asked, backoff * random.uniform(1, 1.5))


def pause_if_asked(http: Http, reply: Reply, now: datetime) -> datetime | None:
    """Pause the origin if this reply calls for it. Returns the time that the server asked for."""
    until = retry_at(reply.headers, now, reply.status)
    if until is not None and until > now:
        scope = _scope(http, reply.url)
        # A server error is one route's trouble; otherwise it is the client that is being limited.
        if scope == "origin" or (scope is None and reply.status < 500):
            http.pause(reply.url, until)
        return until
    return None


def pause_after_refusal(http: Http, failure: Failure, now: datetime) -> None:
    """After the last attempt: a 429 that named no time pauses the origin all the same."""
    reply = failure.payload
    if reply and failure.retry_at is None:
        scope = _scope(http, reply.url)
        if (reply.status, scope) in ((429, None), (429, "origin"), (503, "origin")):
            http.pause(reply.url, now + http.settings.backoff * _UNSTATED_PAUSE)


def _scope(http: Http, url: str) -> str | None:
    return host_settings(http.settings, target(url).host).pause
