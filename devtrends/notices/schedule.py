"""When a named digest is due."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from devtrends.config.settings import DigestSettings


@dataclass(frozen=True, slots=True)
class Slot:
    day: date  # local; a digest has at most one slot a day, however the clocks change
    at: datetime


def past_slots(digest: DigestSettings, now: datetime) -> Iterator[Slot]:
    """The latest first.

    A time that summer time skips falls as much later as the clocks jumped. One that it repeats
    counts the first time.
    """
    day = now.astimezone(digest.timezone).date()
    while True:
        # Without a zone the machine's rules apply, and Python 3.11's astimezone errs in a gap.
        local = datetime.combine(day, digest.at, digest.timezone)
        at = datetime.fromtimestamp(local.timestamp(), UTC)
        if day.weekday() in digest.days and at <= now:
            yield Slot(day, at)
        day -= timedelta(days=1)
