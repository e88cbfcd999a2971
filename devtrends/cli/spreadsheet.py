"""Typed values as CSV that a spreadsheet opens as it is."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import UTC, date, datetime
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from devtrends.output import harmless, to_json

MAX_CELL = 32_000  # UTF-16 units. Excel spills what passes 32,767 into further rows.
_SEPARATOR = " | "
# A list of values, such as `mentions`, gives its length and these fields of its values.
_LISTED = ("source", "title", "url", "discussion_url", "kind", "message")
_SUMMED = ("score", "comments", "tokens")
# Where the list separator is a semicolon, a spreadsheet starts a cell at each, quoted or not.
_FORMULA = re.compile(r'^(?=[\s\u200b\ufeff]*[=+\-@＝＋－＠])|(?<=;)(?="*[=+\-@])')
# As a number it would read differently: 3.10, 007, 1e5, an id of 16 digits.
_FRAGILE_NUMBER = re.compile(r"\d*\.\d*0|0\d+|[\d.]+[eE][+-]?\d+|\d{16,}")


@dataclass(frozen=True)
class _Column:
    heading: str
    read: Callable[[Any], object]


class Sheet:
    """One table, written in any number of parts."""

    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}

    def encode(self, rows: Sequence[object], kinds: Sequence[type]) -> bytes:
        """The first part has the headings: the fields of all `kinds`, whatever the rows."""
        out, start = io.StringIO(), b""
        if not self._columns:
            self._columns = {c.heading: c for kind in kinds for c in _columns(kind, rows)}
            start = codecs.BOM_UTF8  # without it, Excel assumes a Windows code page
            csv.writer(out).writerow(map(_text, self._columns))
        # All text is quoted, since LibreOffice by default also parts cells at tabs and semicolons.
        csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(
            [_cell(column.read(row)) for column in self._columns.values()] for row in rows
        )
        return start + out.getvalue().encode()


def _columns(kind: type, rows: Sequence[object]) -> Iterator[_Column]:
    for name, hint in get_type_hints(kind).items():
        yield from _field_columns(name, hint, rows)


def _field_columns(name: str, hint: Any, rows: Sequence[object]) -> Iterator[_Column]:
    def value(row: object) -> Any:
        return getattr(row, name, None)

    def part(heading: str, read: Callable[[Any], object]) -> _Column:
        return _Column(heading, lambda row: None if value(row) is None else read(value(row)))

    hint = get_args(hint)[0] if isinstance(hint, UnionType) else hint  # without "| None"
    inner: Any = next(iter(get_args(hint)), None)
    if is_dataclass(hint) and isinstance(hint, type):
        for column in _columns(hint, [*map(value, rows)]):
            yield part(f"{name}.{column.heading}", column.read)
    elif is_dataclass(inner):
        yield part(name, len)
        for field in get_type_hints(inner):
            if field in _LISTED + _SUMMED:
                yield part(f"{name}.{field}", _gatherer(field))
    elif get_args(hint) == (str, int):  # named counts, each of which stays a number
        for key in dict.fromkeys(key for row in rows for key in value(row) or ()):
            yield part(f"{name}.{key}", _getter(key))
    elif get_origin(inner) is not tuple:  # highlights mean nothing here
        yield _Column(name, value)


def _getter(key: str) -> Callable[[Mapping[str, int]], object]:
    return lambda counts: counts.get(key)


def _gatherer(field: str) -> Callable[[Sequence[object]], object]:
    def gather(values: Sequence[object]) -> object:
        found = [each for value in values if (each := getattr(value, field)) is not None]
        if field in _SUMMED:
            return sum(found) if found else None
        return list(dict.fromkeys(filter(None, found)))

    return gather


def _cell(value: object) -> object:
    match value:
        case bool():
            return "true" if value else "false"
        case None | int() | float():
            return value
        case datetime():  # with a T or a zone, Excel leaves it as text
            return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")
        case date():
            return value.isoformat()
        case list() | tuple():
            return _text(_SEPARATOR.join("" if each is None else str(each) for each in value))
        case Mapping():
            return _text(to_json(value).decode()) if value else None
    return _text(value.hex() if type(value) is bytes else str(value))


def _text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would compute or change."""
    text = _FORMULA.sub("'", harmless(text[: MAX_CELL + 1]))
    if len(text) < 100 and _FRAGILE_NUMBER.fullmatch(text):
        return f"'{text}"
    if len(units := text.encode("utf-16-le")) > 2 * MAX_CELL:
        return units[: 2 * MAX_CELL - 2].decode("utf-16-le", "ignore") + "…"
    return text
