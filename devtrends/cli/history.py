"""`devtrends history`: is it growing?"""

import shutil
from collections.abc import Sequence
from dataclasses import replace

import click

from devtrends.analysis.trends.periods import Collected, PeriodLength
from devtrends.cli.app import export_options, require_config, with_connection
from devtrends.cli.lists import QUERY_ARGUMENTS, muted_option, query_argument, say_hints
from devtrends.cli.output import Export, print_table, say
from devtrends.clock import Clock
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.history import HistoryPoint, count_history, growth

_EIGHTHS = " ▏▎▍▌▋▊▉"
_NOTES = {Collected.NONE: "none", Collected.LITTLE: "little", Collected.FULL: ""}
_NARROWEST_BAR, _WIDEST_BAR = 4, 30


@click.command(context_settings=QUERY_ARGUMENTS)
@query_argument
@click.option("--since", metavar="WHEN", help="A duration such as 1y, or a date.  [default: 6mo]")
@click.option("--until", metavar="WHEN", help="Before this time.")
@click.option(
    "--by",
    type=click.Choice([step.value for step in PeriodLength], case_sensitive=False),
    default="week",
    show_default=True,
    help="The length of a period.",
)
@muted_option
@export_options
def history(query: tuple[str, ...], by: str, export: Export | None, **filters: str | None) -> None:
    """Stories over time, as counts and as shares of all stories. Each argument is one query.

    \b
    Examples:
      devtrends history topic:rust topic:go title:zig
      devtrends history 'postgres OR sqlite' --since 1y --by month --json
    """
    now, config = Clock().now(), require_config()
    wanted = Filter.parse(filters, now, config)

    async def read(conn: Connection) -> list[HistoryPoint]:
        points = await count_history(conn, query, wanted, PeriodLength(by), now)
        for text in query:
            await say_hints(conn, replace(wanted, search=text))
        return points

    points = with_connection(config, read)
    if export:
        export.print(points, HistoryPoint)
    elif any(point.total for point in points):
        _print_chart([[p for p in points if p.query == text] for text in dict.fromkeys(query)], by)
    else:
        say("No stories were collected in that time.", err=True)


def _print_chart(lines: Sequence[Sequence[HistoryPoint]], by: str) -> None:
    """A row a period and a column a query, with the shares as bars on one scale."""
    columns = shutil.get_terminal_size().columns
    digits = len(str(max(point.stories for line in lines for point in line)))
    room, figures = columns - 32, digits + 10  # beside a period's own columns; beside a bar
    abreast = max(1, room // (figures + _NARROWEST_BAR))
    width = min(max(room // min(abreast, len(lines)) - figures, 1), _WIDEST_BAR)
    most = max((p.share for line in lines for p in line if _is_comparable(p)), default=0) or 1

    def cell(point: HistoryPoint) -> str:
        if not point.total:
            return ""
        if not _is_comparable(point):
            return f"{point.stories:{digits}}"
        whole, part = divmod(round(8 * width * point.share / most), 8)
        return f"{point.stories:{digits}} {point.share:6.1%} {'█' * whole}{_EIGHTHS[part]}".rstrip()

    for first in range(0, len(lines), abreast):
        shown = lines[first : first + abreast]
        rows = [[*_period(points[0]), *map(cell, points)] for points in zip(*shown, strict=True)]
        headings = [by.title(), ">All", "Collected", *(f"~{line[0].query}" for line in shown)]
        print_table(headings, _without_leading_gap(rows))
        say()
    for line in lines:
        say(_growth_line(line, by))


def _is_comparable(point: HistoryPoint) -> bool:
    return point.collection is Collected.FULL


def _period(point: HistoryPoint) -> list[object]:
    note = "unfinished" if point.is_unfinished else _NOTES[point.collection]
    return [point.start.date(), point.total, note]


def _without_leading_gap(rows: list[list[object]]) -> list[list[object]]:
    """One row stands for all the periods before the archive begins."""
    first = next(at for at, row in enumerate(rows) if row[1])
    return [["earlier", *rows[0][1:]], *rows[first:]] if first > 1 else rows


def _growth_line(line: Sequence[HistoryPoint], by: str) -> str:
    if not (found := growth(line)):
        return f"{line[0].query}: too few whole {by}s to compare"
    span = f"{found.periods} whole {by}s" if found.periods > 1 else f"whole {by}"
    shares = f"{found.before:.1%} of stories in the first {span}, {found.after:.1%} in the last"
    return f"{line[0].query}: {shares}"
