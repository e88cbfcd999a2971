"""The dates that a page shows beside its items."""

import re
from dataclasses import dataclass
from datetime import datetime

from devtrends.text.dates import parse_date
from devtrends.text.index.layout import Element, Layout

_MONTH, _DAY, _YEAR = r"[^\W\d_]{3,10}\.?", r"\d\d?(?:st|nd|rd|th|er|\.)?", r"(?:19|20)\d\d"
WRITTEN_DATE = re.compile(
    rf"(?<![\d.])(?:{_YEAR}(?:[-/.]\d\d?[-/.]\d\d?|年 ?\d\d?月 ?\d\d?日|[ -]{_MONTH}[ -]\d\d?)"
    rf"|\d\d?[-/.]\d\d?[-/.]{_YEAR}|{_DAY}[ -](?:de |of )?{_MONTH},?[ -](?:de )?{_YEAR}"
    rf"|\b{_MONTH} {_DAY},? {_YEAR})(?!\d)"
)
_TIME = re.compile(
    r"[T ,]+(?:at )?\d\d?:\d\d(?::\d\d)?(?: ?[apAP][mM])?(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{3,4}\b)?"
)
# These show that an item has a date, but not which: reading a page takes no clock.
AGE = re.compile(
    r"\b(?:\d+|an?) ?(?:s|m|h|d|w|(?:sec|min|hour|hr|day|week|month|year)\w*) ago\b|\byesterday\b"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.? (?:\d\d?|20\d\d)\b"
    r"|\b\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b",
    re.I,
)
_REVISED = re.compile(r"updated|modified|edited", re.I)
_LONGEST_BYLINE = 160  # a date in a longer line is part of a sentence


@dataclass(frozen=True, slots=True)
class Stamp:
    start: int
    end: int
    date: datetime | None  # None: "3 hours ago", or a day without its year
    is_marked_up: bool = False


def find_stamps(layout: Layout) -> list[Stamp]:
    """In the order of the text."""
    stamps = [
        Stamp(element.start, element.end, date, is_marked_up=True)
        for element in layout.elements
        if element.end - element.start < _LONGEST_BYLINE and (date := marked_date(element))
    ]
    for line in layout.lines:
        if line.end - line.start - line.linked > _LONGEST_BYLINE:
            continue
        text = layout.text[line.start : min(line.end, line.start + 500)]
        if found := WRITTEN_DATE.search(text):
            is_revision = _REVISED.search(text, 0, found.start())
            date = None if is_revision else written_date(text)
            stamps.append(Stamp(line.start + found.start(), line.start + found.end(), date))
        elif found := AGE.search(text):
            stamps.append(Stamp(line.start + found.start(), line.start + found.end(), None))
    return sorted(stamps, key=lambda stamp: stamp.start)


def marked_date(element: Element) -> datetime | None:
    """The exact time behind a label such as "3 hours ago"."""
    attributes = element.node.attributes
    if claim := attributes.get("datetime") or attributes.get("content"):
        is_revision = _REVISED.search(element.names) and "publish" not in element.names
        date = None if is_revision else parse_date(claim)
        return date if date and date.year > 1980 else None
    claim = attributes.get("title") or ""
    is_date = (found := WRITTEN_DATE.search(claim, 0, 40)) and found.start() < 12
    return written_date(claim) if is_date and element.tag != "img" else None


def written_date(text: str) -> datetime | None:
    """The first date in a line, with its time of day if that follows."""
    if not (day := WRITTEN_DATE.search(text)):
        return None
    time = _TIME.match(text, day.end())
    spelled = re.sub("[年月日]", " ", day[0])
    return (time and parse_date(spelled + time[0])) or parse_date(spelled)
