"""A story's plain text as blocks. They hold no markup: the template escapes and wraps them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

# What one page shows. The API has the whole text.
MAX_CHARACTERS = 200_000
MAX_LINES = 4_000
_MAX_COLUMNS = 30
_MAX_DEPTH = 3

_FENCE = re.compile(r"(`{3,})[\w+#-]{0,20}")  # a Markdown body may name its language
_HEADING = re.compile(r"(#{1,6}) (.+)")
_ITEM = re.compile(r"( *)(-|[0-9]{1,9}\.) (.*)")
_BAR = re.compile(r"(?<!\\)\|")


@dataclass
class ProseBlock:
    kind: str  # paragraph, heading, code, list or table
    lines: list[str] = field(default_factory=list)
    level: int = 0  # of a heading
    items: list[tuple[int, str, list[str]]] = field(default_factory=list)  # depth, number, lines
    rows: list[list[str]] = field(default_factory=list)


@dataclass
class Prose:
    blocks: list[ProseBlock]
    is_cut: bool


def read_article(text: str, title: str = "") -> Prose:
    lines = text[:MAX_CHARACTERS].split("\n", MAX_LINES)
    blocks = _blocks(islice(lines, MAX_LINES))
    if blocks and blocks[0].kind == "heading" and blocks[0].lines == [title]:
        del blocks[0]
    # The page's title is its h1, and a screen reader expects no level to be skipped.
    levels = sorted({block.level for block in blocks if block.level})
    for block in blocks:
        if block.level:
            block.level = min(2 + levels.index(block.level), 6)
    return Prose(blocks, len(text) > MAX_CHARACTERS or len(lines) > MAX_LINES)


def _blocks(lines: Iterator[str]) -> list[ProseBlock]:
    blocks: list[ProseBlock] = []
    current = None  # the block that the next line may continue

    def continued(kind: str) -> ProseBlock:
        if current is None or current.kind != kind:
            blocks.append(ProseBlock(kind))
        return blocks[-1]

    for line in lines:
        if not line.strip():
            current = None
        elif fence := _FENCE.fullmatch(line):
            blocks.append(ProseBlock("code", list(_until(fence[1], lines))))
            current = None
        elif heading := _HEADING.fullmatch(line):
            blocks.append(ProseBlock("heading", [heading[2]], len(heading[1])))
            current = None
        elif item := _ITEM.fullmatch(line):
            current = continued("list")
            current.items.append(
                (min(len(item[1]) // 2, _MAX_DEPTH), item[2].strip("-"), [item[3]])
            )
        elif line.startswith("| ") and line.endswith(" |"):
            current = continued("table")
            cells = _BAR.split(line[1:-1], _MAX_COLUMNS - 1)
            current.rows.append([cell.strip().replace("\\|", "|") for cell in cells])
        elif current and current.kind == "list":
            current.items[-1][2].append(line)
        else:
            current = continued("paragraph")
            current.lines.append(line)
    return blocks


def _until(fence: str, lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line == fence:
            return
        yield line
