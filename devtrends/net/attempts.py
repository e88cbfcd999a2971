"""Repeats a request while that may help: the budget, the backoff and the pauses in one loop."""

import random
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from devtrends.clock import Clock
from devtrends.model import Failure, Outcome
from devtrends.net.addresses import target
from devtrends.net.budget import Charge, NoBudget, Purse
from devtrends.net.errors import Walled
from devtrends.net.headers import announces_challenge, asks_to_wait, is_quota_spent, retry_at
from devtrends.net.http import ANONYMOUS, Http, Reply, Unreachable
from devtrends.net.pacing import host_settings
from devtrends.text.html.walls import CHALLENGE
from devtrends.text.refusals import refusal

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


def is_challenge(reply: Reply) -> bool:
    """Whether a bot defence answered, perhaps with the status of throttling. No wait clears it."""
    if announces_challenge(reply.headers):
        return True
    is_doubtful = reply.status in (429, 503) and not asks_to_wait(reply.headers)
    return is_doubtful and refusal(reply.body) == CHALLENGE


def pause_if_asked(
    http: Http, reply: Reply, now: datetime, account: str = ANONYMOUS
) -> datetime | None:
    """Pause the origin if this reply calls for it. Returns the time that the server asked for."""
    until = retry_at(reply.headers, now, reply.status)
    if until is None or until <= now:
        return None
    # A server error is one route's trouble; otherwise it is the client that is being limited.
    is_limited = reply.status < 500 or _scope(http, reply.url) == "origin"
    if is_limited and not announces_challenge(reply.headers):
        is_quota = is_quota_spent(reply.headers) or "Retry-After" not in reply.headers
        pause(http, reply.url, until, account if is_quota else None)
    return until


def pause(http: Http, url: str, until: datetime, account: str | None) -> None:
    """Pause one account at the URL's origin, or all, unless the host's `pause` says otherwise."""
    if (scope := _scope(http, url)) != "source":
        http.pause(url, until, None if scope == "origin" else account)


def pause_after_refusal(http: Http, failure: Failure) -> None:
    """After the last attempt: a 429 that named no time pauses the origin all the same."""
    reply = failure.payload
    if reply and failure.retry_at is None and not isinstance(failure, Walled):
        scope = _scope(http, reply.url)
        if (reply.status, scope) in ((429, None), (429, "origin"), (503, "origin")):
            http.back_off(reply.url, http.settings.backoff * _UNSTATED_PAUSE)


def _scope(http: Http, url: str) -> str | None:
    return host_settings(http.settings, target(url).host).pause
