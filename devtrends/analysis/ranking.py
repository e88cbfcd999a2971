"""The score of a story: who carried it, how it did there, and how long ago."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

AGE_UNIT = timedelta(hours=24)
GRAVITY = 1.5  # a mention keeps 35% of its weight after one AGE_UNIT, and 4% after seven
CROWDING = 0.75  # the factor for each better story from the same single site
DAMPING = 0.25  # it takes 16 times the usual engagement to be worth a second source
MIN_WEIGHT, MAX_WEIGHT = 0.5, 5.0
SMOOTHING = 3  # three votes where one is usual is not a sensation


class VotingMention(NamedTuple):
    """One mention, as ranking sees it."""

    story: int
    source: str
    site: str
    engagement: int | None  # score plus comments; None where the source counts neither
    dated_at: datetime


class Vote(NamedTuple):
    """What one site adds to a story: its strongest mention."""

    value: float  # weight times freshness
    weight: float
    freshness: float
    usual: float | None
    mention: VotingMention


@dataclass(frozen=True, slots=True)
class Ranked:
    story: int
    score: float  # the votes' sum times crowding
    crowding: float
    votes: list[Vote]


def rank(
    mentions: Iterable[VotingMention], usual: Mapping[str, float], now: datetime
) -> list[Ranked]:
    """Best first. `usual` is each source's median engagement.

    Of equal stories the first stored wins: a feed without dates still lists its newest first.
    """
    votes: defaultdict[int, dict[str, Vote]] = defaultdict(dict)
    for mention in mentions:
        vote = _vote(mention, usual.get(mention.source), now)
        sites = votes[mention.story]
        if mention.site not in sites or vote.value > sites[mention.site].value:
            sites[mention.site] = vote

    totals = [(sum(v.value for v in sites.values()), story) for story, sites in votes.items()]
    ahead: Counter[frozenset[str]] = Counter()
    ranked = []
    for total, story in sorted(totals, key=lambda pair: (-pair[0], pair[1])):
        # Two busy sites that echo each other crowd too, but half as fast as one.
        carriers = frozenset(votes[story])
        crowding = CROWDING ** (ahead[carriers] / len(carriers))
        ahead[carriers] += 1
        ranked.append(Ranked(story, total * crowding, crowding, list(votes[story].values())))
    return sorted(ranked, key=lambda r: (-r.score, r.story))


def freshness(dated_at: datetime, now: datetime) -> float:
    """From 1 down towards 0. A date ahead of `now` counts as that far behind it."""
    return float((1 + abs(now - dated_at) / AGE_UNIT) ** -GRAVITY)


def _vote(mention: VotingMention, usual: float | None, now: datetime) -> Vote:
    weight = 1.0  # a blog has no votes to count, so each of its posts is a usual one
    if mention.engagement is not None and usual is not None:
        ratio = (max(mention.engagement, 0) + SMOOTHING) / (max(usual, 0) + SMOOTHING)
        weight = min(max(ratio**DAMPING, MIN_WEIGHT), MAX_WEIGHT)
    fresh = freshness(mention.dated_at, now)
    return Vote(weight * fresh, weight, fresh, usual, mention)
