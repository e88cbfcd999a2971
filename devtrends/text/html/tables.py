"""A table's rows as lines of text, with every value under its own column."""

from dataclasses import dataclass
from itertools import pairwise

from devtrends.text.html.blocks import Block
from devtrends.text.html.listings import is_gutter
from devtrends.text.html.nesting import TooComplex
from devtrends.text.html.notation import Attributes

_LONGEST_CELL = 1_000  # characters
_WIDEST_SPAN = 40  # columns; authors write colspan=100 for "to the end"
_TALLEST_SPAN = 65_534  # rows, as in browsers
_LONGEST_REPEATED = 100  # characters; a longer cell is not said again in the rows that it spans
# What spans may add to a document, in cells: so many, and so many more for each that is written.
_FREE_FILLING = 1_000
_FILLING_PER_CELL = 15
_CELL_SIZE = 30  # characters that count as one more cell


@dataclass(frozen=True, slots=True)
class Cell:
    start: int  # its first block
    columns: int
    rows: int

    @classmethod
    def of(cls, start: int, attributes: Attributes) -> "Cell":
        columns, rows = _span(attributes.get("colspan")), _span(attributes.get("rowspan"))
        return cls(start, min(columns or 1, _WIDEST_SPAN), rows or _TALLEST_SPAN)


def _span(value: str | None) -> int:
    return int(digits) if value and (digits := value.strip()[:6]).isdecimal() else 1


class Grid:
    """The cells that reach down from earlier rows, in each of a document's open tables."""

    def __init__(self) -> None:
        self._above: list[dict[int, tuple[int, str]]] = [{}]  # by column: rows left, and text
        self._allowance = _FREE_FILLING

    def open_section(self) -> None:
        """No cell reaches out of its table, head or body."""
        self._above.append({})

    def close_section(self) -> None:
        self._above.pop()

    def join(self, cells: list[Cell], document: list[Block], table: int) -> Block | None:
        """One block for a row of data. A row that lays out a page keeps its blocks."""
        starts = [*(cell.start for cell in cells), len(document)]
        blocks = document[starts[0] :] if starts[-1] - starts[0] <= 3 * len(cells) else []
        if len(cells) > 1 and _is_numbered_listing(blocks):
            return blocks[1]
        if not blocks or not all(map(_fits_a_cell, blocks)):
            self._lay_out(cells, [""] * len(cells))
            return None
        texts = [
            " ".join([block.text for block in document[start:end]])
            for start, end in pairwise(starts)
        ]
        columns = self._lay_out(cells, texts)
        if len(cells) == 1 and len(columns) == cells[0].columns:
            return None
        row = Block(_row_text(columns), "tr", "row", table=table)
        row.linked = sum(block.linked for block in blocks)
        row.hrefs = tuple(href for block in blocks for href in block.hrefs)
        row.is_footnote = any(block.is_footnote for block in blocks)
        return row

    def _lay_out(self, cells: list[Cell], texts: list[str]) -> list[str]:
        """A row's text by column. A tall cell is repeated, and a wide one followed by blanks."""
        above = self._above[-1]
        if not above and all(cell.columns == cell.rows == 1 for cell in cells):
            return texts
        below = {column: (left - 1, text) for column, (left, text) in above.items() if left > 1}
        row: list[str] = []
        for cell, text in zip(cells, texts, strict=True):
            while len(row) in above:
                row.append(above[len(row)][1])
            for part in (text, *[""] * (cell.columns - 1)):
                if cell.rows > 1:
                    below[len(row)] = cell.rows - 1, part if len(part) <= _LONGEST_REPEATED else ""
                row.append(part)
        row += [above.get(c, (0, ""))[1] for c in range(len(row), max(above, default=-1) + 1)]
        self._above[-1] = below
        filling = len(row) - len(cells) + (sum(map(len, row)) - sum(map(len, texts))) // _CELL_SIZE
        self._allowance += _FILLING_PER_CELL * len(cells) - filling
        if self._allowance < 0:
            raise TooComplex("table cells that span too many rows and columns")
        return row


def _row_text(columns: list[str]) -> str:
    cells = (text.replace("|", "\\|").replace("\n", " ") for text in columns)
    return "|" + "".join(f" {text} |" if text else " |" for text in cells)


def _is_numbered_listing(blocks: list[Block]) -> bool:
    return len(blocks) == 2 and blocks[1].kind == "code" and is_gutter(blocks[0].text)


def _fits_a_cell(block: Block) -> bool:
    if block.kind == "code":
        return "\n" not in block.text
    return block.kind != "row" and block.tag != "h1" and len(block.text) < _LONGEST_CELL
