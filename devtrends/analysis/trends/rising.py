"""Which terms are in more stories than their past predicts, and which of those are one event.

Counts alone give a shortlist. The stories behind each term then decide: they must come from several
sites, and terms that share their stories are folded into one line.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from devtrends.analysis.trends.terms import spelled_terms, tokens
from devtrends.text.common_words import NO_TERM
from devtrends.text.urls import site

BACKGROUND = Path(__file__).with_name("background.tsv")

# A publisher's story weighs 1, and each further mention of its link adds a little, up to a limit.
REPEAT_WEIGHT = 0.5
MAX_REPEATS = 2
MIN_WEIGHT = 2.25  # more than two sites with a story each

# Scores are -log10 of a chance, so a penalty of 1 asks for something ten times less likely.
_MIN_SCORE = 2.0
_MIN_TOPIC_SCORE = 1.5
# By (plain, scattered): ordinary words cluster by accident, and the stories of a real event have
# more than one word in common.
_PENALTIES = {(False, False): 0.0, (False, True): 0.6, (True, False): 2.0, (True, True): 3.5}

_BACKGROUND_STORIES = 1000  # the background counts as this much history
_UNKNOWN_SHARE = 1e-4
_TOPIC_STORIES, _TOPIC_SHARE = 30, 0.04  # the same for a topic
# However long its history, a term's rate wanders by about 1/sqrt(shape).
_MAX_SHAPE = 8
_MAX_TOPIC_SHAPE = 50
_MAX_CANDIDATES = 200
_MIN_PUBLISHERS = 3

# Hosts where the first segment of the path names the author.
_SHARED_HOSTS = frozenset(
    {"github.com", "gitlab.com", "codeberg.org", "medium.com", "dev.to", "twitter.com", "x.com"}
)


@dataclass(frozen=True, slots=True)
class Window:
    stories: int
    publishers: int
    past_stories: int
    of_topics: bool

    @property
    def min_score(self) -> float:
        # More stories bring more terms, each another chance of a fluke.
        if self.of_topics:
            return _MIN_TOPIC_SCORE
        return max(_MIN_SCORE, math.log10(self.stories / 2))


@dataclass(frozen=True, slots=True)
class TermCount:
    term: str
    count: int  # stories in the window
    weight: float  # at most, whichever sites they link to
    past: int


@dataclass(frozen=True, slots=True)
class TermStory:
    id: int
    title: str
    url: str | None
    publisher: str
    mentions: int
    terms: Collection[str]


@dataclass(frozen=True, slots=True)
class Trend:
    term: str
    count: int
    expected: float
    shape: float
    score: float
    stories: Sequence[TermStory] = ()  # the most mentioned first; of a common term, only some
    label: str = ""  # the term as its titles write it
    related: list[str] = field(default_factory=list)


class _Background(NamedTuple):
    shares: dict[str, float]  # of all titles
    plain: set[str]  # ordinary English words


def publisher(url: str | None) -> str:
    """Who wrote what a story links to, as far as its address tells."""
    host = site(url or "")
    if url and host in _SHARED_HOSTS:
        return "/".join([host, *url.lower().split("/")[3:4]])[:200]
    return host[:200]


def shortlist(counts: Iterable[TermCount], window: Window) -> list[Trend]:
    """The terms that could rise, if their stories turn out to be independent."""
    found, min_score = [], window.min_score
    for counted in counts:
        expected, shape = _expect(counted, window)
        if (score := surprise(counted.weight, expected, shape)) >= min_score:
            found.append(Trend(counted.term, counted.count, expected, shape, score))
    return sorted(found, key=_strongest)[:_MAX_CANDIDATES]


def rank(
    candidates: Iterable[Trend], stories: Mapping[str, Sequence[TermStory]], window: Window
) -> list[Trend]:
    """The candidates that do rise, strongest first, a line for each event."""
    judged = (_judge(trend, stories[trend.term], window) for trend in candidates)
    rising = sorted((trend for trend in judged if trend.score >= window.min_score), key=_strongest)
    if window.of_topics:
        return [replace(trend, label=trend.term) for trend in rising]
    events: list[list[Trend]] = []
    for trend in rising:
        if event := next((event for event in events if _belongs(trend, event, window)), None):
            event.append(trend)
        else:
            events.append([trend])
    return sorted((line for event in events for line in _lines(event, window)), key=_strongest)


def surprise(count: float, expected: float, shape: float) -> float:
    """-log10 of the chance of `count` or more, by the negative binomial distribution."""
    if count <= expected:
        return 0.0
    p = expected / (expected + shape)
    log_chance = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1)
    log_chance += shape * math.log1p(-p) + count * math.log(p)
    # A geometric series bounds the rest of the tail.
    log_chance -= math.log1p(-p * (count + shape) / (count + 1))
    return max(0.0, -log_chance / math.log(10))


def _strongest(trend: Trend) -> tuple[float, str]:
    return -trend.score, trend.term


def _expect(counted: TermCount, window: Window) -> tuple[float, float]:
    """The count that the past predicts, and how firmly.

    It goes by the term's share of all stories, since a first poll's backlog thins out with age.
    """
    if window.of_topics:
        prior, usual, max_shape = _TOPIC_STORIES, _TOPIC_SHARE, _MAX_TOPIC_SHAPE
    else:
        usual = _background().shares.get(counted.term, _UNKNOWN_SHARE)
        prior, max_shape = _BACKGROUND_STORIES, _MAX_SHAPE
    seen = counted.past + usual * prior
    # The background is old: it may raise an expectation, but never dilute the term's own past.
    share = max(seen / (window.past_stories + prior), counted.past / max(window.past_stories, 1))
    return share * window.stories, min(seen + 1, max_shape)


def _judge(trend: Trend, stories: Sequence[TermStory], window: Window) -> Trend:
    if window.publishers >= _MIN_PUBLISHERS:
        weight = _publisher_weight(stories)
    else:
        weight = len(stories) if window.of_topics else _wordings(trend.term, stories)
    if weight < MIN_WEIGHT:
        return replace(trend, score=0.0)
    if unread := trend.count - len(stories):
        # Squared, so that the rest of one site's flood adds next to nothing.
        weight += unread * min(1, weight / len(stories)) ** 2
    if window.of_topics:
        weight, penalty = min(weight, trend.count), 0.0
    else:
        is_plain, is_scattered = _is_plain(trend.term, stories), _is_scattered(trend.term, stories)
        is_new = trend.term not in _background().shares and trend.count > 2
        is_doubtful = is_scattered and not is_new
        if weight < (4 if is_plain else 3 if is_doubtful else MIN_WEIGHT):
            return replace(trend, score=0.0)
        penalty = _PENALTIES[is_plain, is_scattered]
    score = surprise(weight, trend.expected, trend.shape) - penalty
    # However rare a term, two stories must not outrank five.
    return replace(trend, score=min(score, 1.5 * trend.count + score / 10), stories=stories)


def _publisher_weight(stories: Sequence[TermStory]) -> float:
    """About one for each publisher, however often it repeats itself."""
    mentions: defaultdict[str, Counter[str | int]] = defaultdict(Counter)
    for story in stories:
        mentions[story.publisher][story.url or story.id] += story.mentions
    total = 0.0
    for links in mentions.values():
        if len(links) > 3 and len(links) >= 2 / 3 * len(stories):
            total += 0.5  # a series: two stray matches elsewhere must not lift it
        else:
            repeats = min(max(links.values()) - 1, MAX_REPEATS)
            total += 1 + REPEAT_WEIGHT * repeats + 0.25 * min(len(links) - 1, 2)
    return total


def _wordings(term: str, stories: Sequence[TermStory]) -> int:
    """Where all news is from one or two sites, boilerplate is what titles start or end with."""
    openings, closings = set(), set()
    wanted = term.split()
    for story in stories:
        words = [word.lower() for word in tokens(story.title)]
        at = words.index(wanted[0]) if wanted[0] in words else 0
        openings.add(re.sub(r"\d+", "", " ".join(words[: max(at + len(wanted), 2)])))
        closings.add(re.sub(r"\d+", "", " ".join(words[min(at, len(words) - 2) :])))
    return min(len(openings), len(closings))


def _is_plain(term: str, stories: Sequence[TermStory]) -> bool:
    """Ordinary English, unless these titles capitalise it mid-sentence, as they did with Zoom."""
    words = [word for word in term.split() if word != "of"]
    if not _background().plain.issuperset(words):
        return False
    capitals = 0
    for story in stories:
        written = tokens(story.title)
        if sum(word.islower() and word not in NO_TERM for word in written) > 1:
            spelled = [word for word in written[1:] if word.lower() == words[0]]
            capitals += sum(-1 if word.islower() else 1 for word in spelled[:1])
    return capitals < 2


def _is_scattered(term: str, stories: Sequence[TermStory]) -> bool:
    others = Counter(other for story in stories for other in story.terms if other != term)
    for word in term.split():
        del others[word]
    return max(others.values(), default=0) < max(2, len(stories) / 3)


def _belongs(trend: Trend, event: Sequence[Trend], window: Window) -> bool:
    own = {story.id for story in trend.stories}
    for member in event:
        shared = len(own.intersection(story.id for story in member.stories))
        words = trend.term.split()
        # A name inside a wider story keeps its line: npm's sale is not just news about GitHub.
        is_detail = _background().plain.issuperset(set(words) - {member.term}) or (
            len(words) > 1 and trend.score < window.min_score + 2
        )
        if shared > len(own) / 2 and (is_detail or shared >= len(member.stories) * 0.4):
            return True
        if trend.term in member.term.split():
            rest = trend.count * (1 - shared / len(own))
            if surprise(rest, trend.expected, trend.shape) < window.min_score + 1:
                return True
    return False


def _lines(event: Sequence[Trend], window: Window) -> list[Trend]:
    """The term that covers most of an event, and perhaps a second name: ARM, and Nvidia."""

    def cover(trend: Trend) -> tuple[int, bool, float]:
        words = trend.term.split()
        excess = trend.count - 5 * trend.expected - 2 * _background().plain.issuperset(words)
        return round(excess), len(words) > 1, trend.score

    best, *rest = sorted(event, key=cover, reverse=True)
    rest = [trend for trend in rest if trend.term not in best.term.split()]
    phrases = [set(trend.term.split()) for trend in rest]
    joined = set().union(*(words for words in phrases if words.intersection(best.term.split())))
    second = [
        replace(trend, score=max(trend.score / 2, window.min_score))
        for trend in rest
        if trend.count > 3 and " " not in trend.term
        if trend.term not in joined and trend.term not in _background().plain
    ][:1]
    related = [trend.term for trend in rest if all(trend.term != line.term for line in second)]
    return [*map(_labelled, [replace(best, score=event[0].score, related=related), *second])]


def _labelled(trend: Trend) -> Trend:
    """As the titles write it, and a word longer at either end where they all agree on one."""
    spelled = [spelled_terms(story.title) for story in trend.stories]

    def spelling(term: str) -> str:
        return Counter(each.get(term, term) for each in spelled).most_common(1)[0][0]

    label, words = spelling(trend.term), trend.term.split()
    if len(words) > 1 and len({story.title.lower() for story in trend.stories}) > 2:
        for other in spelled[0]:
            if " " in other and all(other in each for each in spelled):
                if other.endswith(f" {words[0]}"):
                    label = f"{spelling(other).rpartition(' ')[0]} {label}"
                elif other.startswith(f"{words[-1]} "):
                    label = f"{label} {spelling(other).partition(' ')[2]}"
    said = set(label.lower().split())
    related = [term for term in trend.related if not said.issuperset(term.split())]
    return replace(trend, label=label, related=related)


@cache
def _background() -> _Background:
    shares, plain = {}, set()
    for line in BACKGROUND.read_text("utf-8").splitlines()[1:]:
        term, per_million, kind = line.split("\t")
        if int(per_million) > _UNKNOWN_SHARE * 1e6:
            shares[term] = int(per_million) / 1e6
        if kind == "plain":
            plain.add(term)
    return _Background(shares, plain)
