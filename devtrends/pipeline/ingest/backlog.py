"""Which new items are not news: the backfilled ones, and the undated past of a site's list."""

from dataclasses import dataclass
from datetime import UTC, datetime

from devtrends.model import Mention

# More undated items than this at once are a site's archive, come into view by a change of options
# or addresses. It is also the most pages that are fetched for the backlog of one reply.
MOST_NEWS = 100
UNFETCHED = "backlog"  # as a mention's `pages`

_PLAUSIBLE_FROM = datetime(1991, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Arrival:
    """How a new mention is entered."""

    first_seen_at: datetime
    is_backlog: bool = False
    is_unfetched: bool = False


def backfilled(mention: Mention, fetched_at: datetime) -> Arrival:
    """It counts as seen on its own date, so that the past looks as if it had been polled."""
    date = mention.published_at
    is_plausible = date is not None and _PLAUSIBLE_FROM < date < fetched_at
    return Arrival(date if date and is_plausible else fetched_at, is_backlog=True)


def listed(
    new: list[Mention], fetched_at: datetime, start: int, *, is_first_poll: bool
) -> list[Arrival]:
    """The new items of a list that does not say how old they are, from its place `start` on."""
    is_old = is_first_poll or sum(not mention.published_at for mention in new) > MOST_NEWS
    return [
        Arrival(fetched_at, is_backlog=True, is_unfetched=place >= MOST_NEWS)
        if is_old and not mention.published_at
        else Arrival(fetched_at)
        for place, mention in enumerate(new, start)
    ]
