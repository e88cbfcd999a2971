"""What a backfill asks of a source, and how its stored replies are told from a poll's."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from devtrends.model import Mention

_EPOCH = datetime.fromtimestamp(0, UTC)
_PART = re.compile(r"backfill since (-?\d+) from (\d+) points")


@dataclass(frozen=True, slots=True)
class PastWanted:
    since: datetime
    min_points: int

    @property
    def part(self) -> str:
        """The name of its replies. A replay reads the limits back from it."""
        return f"backfill since {int(self.since.timestamp())} from {self.min_points} points"

    @classmethod
    def of(cls, part: str) -> "PastWanted | None":
        found = _PART.fullmatch(part)
        return cls(_EPOCH + timedelta(seconds=int(found[1])), int(found[2])) if found else None

    def has(self, mention: Mention) -> bool:
        """An item without a date or without points is not judged by what it lacks."""
        has_points = mention.score is None or mention.score >= self.min_points
        return has_points and (mention.published_at or self.since) >= self.since
