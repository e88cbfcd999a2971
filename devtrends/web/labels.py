"""Words for what only the pages show. Each is a filter of the templates."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta

from devtrends.store.queries.trends import RisingTerm
from devtrends.wording import counted, day

_PROBLEMS = {
    "transient": "no answer",
    "blocked": "turned away",
    "absent": "not found",
    "failed": "failing",
    "drift": "changed its format",
    "deferred": "out of budget",
    "field_missing": "missing a field",
    "emptied": "empty",
    "silent": "unusually quiet",
    "partial": "read only in part",
    "disk": "low on disk",
    "network": "offline",
    "set_aside": "work set aside",
    "reload": "reload failed",
}


def problem_words(kind: str) -> str:
    return _PROBLEMS.get(kind, kind.replace("_", " ").replace(":", " "))


def quoted(text: str) -> str:
    return text if any(mark in text for mark in '"“”') else f"“{text}”"


def moment(at: datetime, now: datetime) -> str:
    """Without the year if it is this one, and without the time at midnight."""
    at = at.astimezone(UTC)
    year = "" if at.year == now.year else f" {at.year}"
    return day(at) + year + ("" if at.time() == time() else f" {at:%H:%M}")


def span(length: timedelta) -> str:
    if length > timedelta(days=2) and not length % timedelta(days=1):
        return counted(length.days, "day")
    for unit, size in (("hour", timedelta(hours=1)), ("minute", timedelta(minutes=1))):
        if not length % size:
            return counted(length // size, unit)
    return f"{length.total_seconds():,g} seconds"


def day_readings(
    values: Sequence[int | None], days: Sequence[str], noun: str, plural: str = ""
) -> Iterator[str]:
    for value, name in zip(values, days, strict=True):
        yield f"{name}: {'no reading' if value is None else counted(value, noun, plural)}"


def window_readings(trend: RisingTerm) -> Iterator[str]:
    window = trend.until - trend.since
    for back, value in zip(reversed(range(len(trend.history))), trend.history, strict=True):
        end = moment(trend.until - back * window, trend.until)
        yield f"{span(window)} to {end}: {counted(value, 'story', 'stories')}"


def highlighted(text: str, spans: Sequence[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """The text in pieces, and whether each is a match."""
    done = 0
    for start, end in spans:
        if done <= start < len(text):
            yield text[done:start], False
            yield text[start:end], True
            done = end
    yield text[done:], False
