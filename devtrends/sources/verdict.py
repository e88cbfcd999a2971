"""What a poll's replies, taken together, say about their source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from devtrends.model import Failure, Normalized, Outcome, Payload
from devtrends.sources.base import Source

log = structlog.get_logger()

_DRIFT_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class Part:
    """How one reply of a poll turned out."""

    name: str
    outcome: Outcome
    error: str | None = None
    items: int = 0
    rejects: Sequence[str] = ()
    unlisted_rejects: int = 0

    @property
    def rejected(self) -> int:
        return len(self.rejects) + self.unlisted_rejects

    @classmethod
    def missed(cls, name: str, failure: Failure) -> "Part":
        return cls(name, failure.outcome, str(failure))


def read_part(source: Source, payload: Payload) -> tuple[Part, Normalized]:
    """Normalize one payload. Whatever goes wrong is this payload's outcome and nobody else's."""
    try:
        found = source.normalize(payload)
        if not isinstance(found, Normalized):
            raise TypeError(f"expected Normalized, found {type(found).__name__}")
    except Failure as failure:
        return Part.missed(payload.part, failure), Normalized()
    except Exception as error:
        log.exception("normalizer_crashed", source=source.name)
        message = f"the normalizer failed: {type(error).__name__}: {error}"
        return Part(payload.part, Outcome.FAILED, message), Normalized()
    items = len(found.mentions) + len(found.snapshots)
    return Part(payload.part, Outcome.OK, None, items, found.rejects), found


def verdict(parts: Sequence[Part], failure: Failure | None = None) -> tuple[Outcome, str | None]:
    """The poll's outcome and error. `failure` is what ended the fetcher early, if anything did.

    A good outcome can carry an error too: a note of the few parts or items that were lost.
    """
    bad = [part for part in parts if part.outcome not in (Outcome.OK, Outcome.UNCHANGED)]
    rejected = sum(part.rejected for part in parts)
    items = sum(part.items for part in parts)
    if drifted := [part for part in bad if part.outcome is Outcome.DRIFT]:
        return Outcome.DRIFT, _describe(drifted)
    first = next((reject for part in parts for reject in part.rejects), None)
    note = first and f"{rejected} of {items + rejected} items rejected; {first}"
    if rejected and (not items or _is_large_share(rejected, items + rejected)):
        return Outcome.DRIFT, note
    if failure is not None:
        return failure.outcome, str(failure)
    troubled = [part for part in bad if part.outcome is not Outcome.ABSENT]
    # Credentials and budgets are the whole source's; a stray timeout is one part's.
    decisive = [part for part in bad if part.outcome in (Outcome.FAILED, Outcome.DEFERRED)]
    if not decisive and len(troubled) * 2 >= len(parts):
        decisive = troubled
    if decisive or (bad and len(bad) == len(parts)):
        decisive = decisive or troubled or bad
        return Counter(part.outcome for part in decisive).most_common(1)[0][0], _describe(decisive)
    is_changed = any(part.outcome is Outcome.OK for part in parts)
    return Outcome.OK if is_changed else Outcome.UNCHANGED, _describe(bad) if bad else note


def _is_large_share(rejects: int, total: int) -> bool:
    """Two strays are a large share only of a very short list."""
    return rejects >= max(3, _DRIFT_SHARE * total) or rejects >= max(2, total / 2)


def _describe(parts: Sequence[Part]) -> str:
    first = f"{parts[0].name}: {parts[0].error}" if parts[0].name else str(parts[0].error)
    return first if len(parts) == 1 else f"{first} (and {len(parts) - 1} more)"
