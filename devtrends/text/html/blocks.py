"""A document as a flat list of text blocks and the boxes around them; and those as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

BlockKind = Literal["text", "heading", "item", "row", "code"]

_BACKTICKS = re.compile(r"`{3,}")


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, heading, list item, table row or code listing."""

    text: str
    tag: str
    kind: BlockKind = "text"
    marker: str = ""  # "## ", "- " or "3. ", indented as deep as its list
    linked: int = 0  # characters inside links
    linked_away: int = 0  # of those, to other sites
    bold: int = 0
    hrefs: tuple[str, ...] = ()
    pieces: tuple[str, ...] = ()  # of a short block: its text nodes, which style may set apart
    is_footnote: bool = False  # an earlier mark points here
    table: int = 0  # of a row: which table of the page it is in

    @property
    def is_link(self) -> bool:
        return self.linked > 0.6 * len(self.text)


@dataclass(slots=True, eq=False)
class Box:
    """An element that is named, or that groups blocks. Wrappers of the same blocks are one box."""

    start: int
    end: int
    names: int  # as the Judge gave them
    look: str  # how its class begins, or its tag


def render(blocks: Iterable[Block]) -> str:
    """Blocks apart by a blank line; the items of a list and the rows of a table, line by line."""
    parts = []
    previous = None
    for block in blocks:
        if previous is not None:
            is_next_line = block.kind in ("item", "row") and block.kind == previous.kind
            parts.append("\n" if is_next_line and block.table == previous.table else "\n\n")
        if block.kind == "code":
            fence = "`" + max(_BACKTICKS.findall(block.text), key=len, default="``")
            parts.append(f"{fence}\n{block.text}\n{fence}")
        else:
            parts.append(block.marker + block.text)
        previous = block
    return "".join(parts)
