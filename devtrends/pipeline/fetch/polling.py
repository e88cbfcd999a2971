"""One poll: fetch, commit what changed, and wait until it has been read."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from devtrends.model import Failure, Json, Outcome
from devtrends.net.headers import fresh_until
from devtrends.pipeline.fetch.health import DAY, History
from devtrends.pipeline.ingest.intake import Intake
from devtrends.pipeline.ingest.normalizer import ParseResult
from devtrends.pipeline.roster import ConfiguredSource
from devtrends.pipeline.runtime import Runtime
from devtrends.sources.poll import Fetched, Memo, Poll
from devtrends.sources.verdict import Part
from devtrends.store.fetches import CurrentFetch, Receipt, Repeat
from devtrends.store.sources import StoredSource
from devtrends.text.dates import parse_date
from devtrends.text.html.markup import clean


@dataclass(kw_only=True)
class Report:
    """A due source's stored state, and then all that its poll found."""

    configured: ConfiguredSource
    state: StoredSource
    history: History
    current: Mapping[str, CurrentFetch]  # by part

    parts: list[Part] = field(default_factory=list)
    results: list[ParseResult] = field(default_factory=list)  # of the parts that changed
    confirmed: list[Repeat] = field(default_factory=list)  # of those that did not
    failure: Failure | None = None
    missed: Mapping[str, Failure] = field(default_factory=dict)
    cursor: Mapping[str, Json] | None = None  # one that no new payload has carried
    not_before: datetime | None = None
    fresh_until: datetime | None = None
    moved_to: str | None = None
    doubt: str | None = None  # why its 304 may be wrong
    seconds: float = 0

    def may_skip_items_of(self, previous: CurrentFetch) -> bool:
        """Only reading all shows which fields are always there, or from how many one is missing."""
        return (
            self.configured.source.is_xml_feed
            and previous.outcome == Outcome.OK
            and previous.parser_hash == self.configured.parser_hash
            and bool(self.history.present)
            and not self.history.missing
            and not self.state.alarms
        )

    def memos(self, now: datetime) -> dict[str, Memo]:
        """Validators and redirects count only from a reply that today's parser found good."""
        is_refetch = self.configured.source.refetch and (
            abs(now.timestamp() - self.history.refetched_at) >= DAY / timedelta(seconds=1)
        )
        if is_refetch:
            self.history.refetched_at = now.timestamp()
        # While a source drifts it is asked in full, so that only a body can clear the alarm.
        is_doubtful = is_refetch or Outcome.DRIFT in self.state.alarms
        return {
            name: Memo(row.last_seen_at)
            if is_doubtful
            or row.outcome != Outcome.OK
            or row.parser_hash != self.configured.parser_hash
            # After a failure the configured URL gets its turn again.
            else Memo(
                row.last_seen_at,
                row.etag,
                row.last_modified,
                None if self.state.failures else row.moved_to,
            )
            for name, row in self.current.items()
        }


async def run_poll(runtime: Runtime, intake: Intake, poll: Poll, report: Report) -> None:
    started = runtime.clock.monotonic()
    pending: list[asyncio.Future[ParseResult | None]] = []
    try:
        async for fetched in poll.run():
            if receipt := _receive(runtime, intake, report, fetched):
                pending.append(intake.submit(receipt, report.configured))
    except Failure as failure:
        report.failure = failure
    finally:
        poll.purse.close()
    report.seconds = runtime.clock.monotonic() - started
    report.missed, report.not_before = poll.missed, poll.not_before

    for refused in (report.failure, *poll.missed.values()):
        if refused and refused.payload:
            fetch = intake.fetch_of(refused.payload, configured=report.configured)
            refusal = refused.outcome, runtime.message(refused)
            pending.append(intake.submit(Receipt(fetch=fetch, refusal=refusal), report.configured))
            refused.payload = replace(refused.payload, body=b"")
    for future in pending:
        # Shielded: a poll that is given up on still has its payloads read.
        if result := await asyncio.shield(future):
            report.results.append(result)
            report.parts.append(result.part)


def _receive(runtime: Runtime, intake: Intake, report: Report, fetched: Fetched) -> Receipt | None:
    """A receipt for a reply that must be stored. One that repeats the last is only noted."""
    fetch = intake.fetch_of(fetched.payload, configured=report.configured)
    name, previous = fetch.payload.part, report.current.get(fetch.payload.part)
    etag, modified = _verbatim(fetched, "ETag"), _verbatim(fetched, "Last-Modified")
    moved_to = fetched.moved_to
    if moved_to != (moved_to and runtime.secrets.hide(clean(moved_to))):
        moved_to = None  # it carries a secret, so it cannot be stored
    if not name:
        report.fresh_until = fresh_until(fetched.headers, fetch.fetched_at)
        report.moved_to = moved_to if not previous or moved_to != previous.moved_to else None

    is_repeat = (
        previous is not None
        and previous.outcome is not None
        and (
            fetched.is_unchanged
            or (
                previous.parser_hash == report.configured.parser_hash
                and (fetched.is_repeat or previous.raw_hash == fetch.raw_hash)
            )
        )
    )
    if previous is None or not is_repeat:
        if fetched.is_unchanged:
            report.parts.append(Part(name, Outcome.TRANSIENT, "HTTP 304, but nothing is stored"))
            return None
        report.cursor = None if fetched.cursor is not None else report.cursor
        if previous and report.may_skip_items_of(previous):
            fetch = replace(fetch, follows=previous.id)
        return Receipt(
            fetch=fetch, cursor=fetched.cursor, etag=etag, last_modified=modified, moved_to=moved_to
        )

    if fetched.is_unchanged:
        etag, modified = etag or previous.etag, modified or previous.last_modified
        if not etag and (date := parse_date(modified or "")) and date > fetch.fetched_at + DAY:
            report.doubt = (
                f"suspiciously quiet: its Last-Modified is in the future ({date:%Y-%m-%d}), "
                "so it may answer 304 for ever; set refetch = true"
            )
    report.confirmed.append(Repeat(previous.id, fetch.fetched_at, etag, modified, moved_to))
    report.parts.append(stored_part(previous))
    report.cursor = report.cursor if fetched.cursor is None else fetched.cursor
    return None


def stored_part(row: CurrentFetch) -> Part:
    outcome = Outcome.UNCHANGED if row.outcome == Outcome.OK else Outcome(row.outcome or "")
    return Part(row.part, outcome, row.error, row.items, row.rejects, row.unlisted_rejects)


def _verbatim(fetched: Fetched, header: str) -> str | None:
    """A validator is sent back exactly as it came, or not at all."""
    value = fetched.headers.get(header)
    return value if value and value == clean(value) else None
