"""Standard output: JSON lines and CSV for programs, tables for people."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from devtrends.cli.spreadsheet import Sheet
from devtrends.model import Json
from devtrends.output import harmless, to_json

if TYPE_CHECKING:
    from rich.text import Text

_BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Note:
    """A quiet line, with the spans of it that stand out."""

    text: str
    highlights: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True)
class LinkCell:
    """A cell that a terminal makes clickable, and the notes beneath it."""

    text: str
    url: str | None
    notes: Sequence[Note] = ()


def print_json(rows: Iterable[Json]) -> None:
    for row in rows:
        sys.stdout.buffer.write(to_json(row) + b"\n")


class Export:
    """Prints a command's list, in one part or several, as JSON lines or as CSV."""

    def __init__(self, *, as_csv: bool) -> None:
        self.sheet = Sheet() if as_csv else None

    def print(self, rows: Sequence[object], *kinds: type) -> None:
        """`kinds` are the rows' dataclasses, which give CSV its headings."""
        if self.sheet:
            sys.stdout.buffer.write(self.sheet.encode(rows, kinds))
        else:
            print_json(rows)


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may come from outside."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "replace").decode(encoding), file=stream)


def show_progress(text: str = "") -> None:
    """Replace the line of progress on a terminal. Without a text, clear it."""
    if sys.stderr.isatty():
        # The cursor rests at the line's start, so that a log line overwrites it.
        print(f"\r\x1b[K{text}", end="\r", file=sys.stderr, flush=True)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, headings: bool = True
) -> None:
    """A heading that starts with ">" is set right; with "~", its cells wrap to fit the width."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold", show_header=headings)
    for heading in columns:
        table.add_column(
            heading.lstrip(">~"),
            justify="right" if heading.startswith(">") else "left",
            no_wrap=not heading.startswith("~"),
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(highlight=False)
    with console.capture() as captured:
        console.print(table)
    text = "\n".join(line.rstrip() for line in captured.get().splitlines())
    print(text.encode(console.encoding, "replace").decode(console.encoding))


def _cell(value: object) -> "Text":
    from rich.style import Style
    from rich.text import Text

    if not isinstance(value, LinkCell):
        return Text("" if value is None else harmless(str(value)))
    url = harmless(value.url or "")
    is_web = url.lower().startswith(("http:", "https:"))
    link = quote(url, safe="%/:?#[]@!$&'()*+,;=") if is_web else None
    cell = Text.assemble((harmless(value.text), Style(link=link)))
    for note in value.notes:
        line = Text(harmless(note.text, " "), style="dim")  # of one length, so spans hold
        for start, end in note.highlights:
            line.stylize("bold not dim", start, end)
        cell.append("\n").append(line)
    return cell


def sparkline(values: Sequence[float | None], *, from_zero: bool = True) -> str:
    """None is a gap."""
    known = [value for value in values if value is not None]
    low = 0 if from_zero else min(known, default=0)
    span = (max(known, default=0) - low) or 1
    return "".join(
        " " if value is None else _BARS[round((value - low) / span * (len(_BARS) - 1))]
        for value in values
    )
