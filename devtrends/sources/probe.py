"""Polls a source, or reads a saved reply, without a database."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from devtrends.clock import Clock
from devtrends.config.settings import BudgetSettings, FetchSettings
from devtrends.model import Failure, Mention, Outcome, Payload, Snapshot
from devtrends.net.budget import BudgetGuard
from devtrends.net.http import Http
from devtrends.sources.base import Source
from devtrends.sources.poll import Fetched, Poll
from devtrends.sources.verdict import Part, read_part, verdict


@dataclass(frozen=True)
class Probe:
    outcome: Outcome
    error: str | None
    mentions: Sequence[Mention] = ()
    snapshots: Sequence[Snapshot] = ()
    rejects: Sequence[str] = ()
    payloads: Sequence[Payload] = ()  # every reply, a refusal too
    selector: str | None = None  # by which a page's items were found


async def probe(
    source: Source, settings: FetchSettings, budget: BudgetSettings | None = None
) -> Probe:
    """One poll. The stored buckets are out of reach, so it may spend one full `budget`."""
    async with Http(settings, Clock()) as http:
        return await read_replies(new_poll(source, http, budget), Poll.run)


async def probe_url(source: Source, url: str, settings: FetchSettings) -> Probe:
    """Read whatever this URL answers as if it were the source's reply."""
    if source.type in ("feed", "page", "sitemap"):
        return await probe(replace(source, url=url, headers={}), settings)  # type: ignore[call-arg]

    async def fetch(poll: Poll) -> AsyncIterator[Fetched]:
        yield await poll.get(url)

    async with Http(settings, Clock()) as http:
        return await read_replies(new_poll(replace(source, headers={}), http), fetch)


def new_poll(source: Source, http: Http, budget: BudgetSettings | None = None) -> Poll:
    clock = Clock()
    guard = BudgetGuard({source.budget: budget or BudgetSettings()}, clock)
    purse = guard.purse(source.budget, source.name)
    return Poll(source=source, http=http, purse=purse, clock=clock)


async def read_replies(poll: Poll, fetch: Callable[[Poll], AsyncIterator[Fetched]]) -> Probe:
    source = cast(Source, poll.source)
    payloads: list[Payload] = []
    failure = None
    try:
        async for fetched in fetch(poll):
            payloads.append(fetched.payload)
    except Failure as error:
        failure = error
    missed = [Part.missed(name, error) for name, error in poll.missed.items()]
    return read_payloads(source, payloads, missed, failure)


def read_payloads(
    source: Source,
    payloads: list[Payload],
    missed: list[Part] | None = None,
    failure: Failure | None = None,
) -> Probe:
    read = [read_part(source, payload) for payload in payloads]
    outcome, error = verdict([part for part, _ in read] + (missed or []), failure)
    return Probe(
        outcome,
        error,
        mentions=[mention for _, found in read for mention in found.mentions],
        snapshots=[snapshot for _, found in read for snapshot in found.snapshots],
        rejects=[reject for _, found in read for reject in found.rejects],
        payloads=payloads + ([failure.payload] if failure and failure.payload else []),
        selector=next((found.selector for _, found in read if found.selector), None),
    )
