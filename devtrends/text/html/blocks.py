"""A parsed tree as a flat list of text blocks and the boxes around them; and those as text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode

from devtrends.text.html.listings import LISTING_CLASSES, is_gutter, is_styled_as_code, listing
from devtrends.text.html.nesting import MAX_DEPTH, TooComplex

BlockKind = Literal["text", "heading", "item", "row", "code"]
Attributes = dict[str, str | None]

# What a Judge may say of an element, besides its own non-negative names for it.
SKIP, LISTING = -1, -2
Judge = Callable[[str, Attributes, LexborNode], int]

# What a tag does to text. From _BOX on, it begins a block.
_BREAK, _UNSEEN, _INLINE, _BOLD, _SPAN, _LINK, _BOX, _FLOW, _STRUCTURE, _CODE = range(10)
_ROLES = {
    _BREAK: "br",
    _UNSEEN: """-comment annotation audio button canvas datalist embed head iframe img input link
        meta noembed noframes object rp rt script select source style svg template textarea title
        video""",
    _INLINE: "code em kbd sub sup tbody thead tt u var",
    _BOLD: "b strong",
    _LINK: "a",
    _BOX: """address article aside caption center details dialog div fieldset figcaption figure
        footer form header hgroup hr legend main menu nav noscript section summary""",
    _FLOW: "blockquote dd dl dt h1 h2 h3 h4 h5 h6 p",
    _STRUCTURE: "li ol table td th tr ul",
    _CODE: "listing pre xmp",
}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_NEW_LINE = "\0"  # stands for a <br> until white space has been collapsed; the parser emits none
_BACKTICKS = re.compile(r"`{3,}")
_LONGEST_CELL = 1_000


def _roles_by_id() -> dict[int, tuple[int, str]]:
    """A node's numeric tag is much cheaper to ask for than its name."""
    tree = LexborHTMLParser("<p><!--comment-->")
    ids = {node.tag: node.tag_id for node in tree.css("p")[0].iter(include_text=True)}
    return {
        ids.get(tag) or tree.create_node(tag).tag_id: (role, tag)
        for role, tags in _ROLES.items()
        for tag in tags.split()
    }


_ROLE_OF = _roles_by_id()
_TEXT_ID = next(LexborHTMLParser("<p>text").css("p")[0].iter(include_text=True)).tag_id
_ANY_OTHER = (_SPAN, "span")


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
    table: int = 0  # of a row: which table of the page it is in


@dataclass(slots=True, eq=False)
class Box:
    """An element that is named, or that groups blocks. Wrappers of the same blocks are one box."""

    start: int
    end: int
    names: int  # as the Judge gave them
    look: str  # how its class begins, or its tag


def _judge_fragment(tag: str, attributes: Attributes, node: LexborNode) -> int:
    if "hidden" in attributes:
        return SKIP
    names, style = attributes.get("class"), attributes.get("style")
    if names and not LISTING_CLASSES.isdisjoint(names.split()):
        return LISTING
    return LISTING if style and is_styled_as_code(style) else 0


class BlockReader:
    """Walks a tree once, without recursion, into `blocks` and `boxes` (inner ones first)."""

    def __init__(self, root: LexborNode, judge: Judge = _judge_fragment, site: str = "") -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Box] = []
        self._parts: list[str] = []
        self._lists: list[int | None] = []  # for each open list, its next number
        self._rows: list[list[int]] = []  # for each open row, the block at which each cell starts
        self._tables = 0
        self._marker = ""
        self._walk(root, judge, site)

    # Half of an extraction is spent here, and a call for each node would double that.
    def _walk(self, root: LexborNode, judge: Judge, site: str) -> None:  # noqa: C901
        blocks, parts, role_of = self.blocks, self._parts, _ROLE_OF.get
        stack: list[tuple[LexborNode, int, str, int, int, Attributes]] = []
        attributes: Attributes = {}
        box = "body"  # the tag of the innermost open box
        in_link = in_bold = is_away = linked = away = bold = 0
        node = root.first_child
        while True:
            if node is None:
                if not stack:
                    break
                if len(stack) > MAX_DEPTH:
                    raise TooComplex(f"nested more than {MAX_DEPTH:,} deep")
                node, role, outer, start, names, attributes = stack.pop()
                if role >= _BOX:
                    if parts:
                        self._flush(box, linked, away, bold)
                        linked = away = bold = 0
                    if role == _STRUCTURE:
                        self._close_structure(box, start)
                    if (names or role == _BOX) and len(blocks) - start > (0 if names else 1):
                        self._add_box(start, names, attributes.get("class") or box)
                    box = outer
                elif role == _LINK:
                    in_link -= 1
                elif role == _BOLD:
                    in_bold -= 1
            elif (tag_id := node.tag_id) == _TEXT_ID:
                if parts or not node.is_empty_text_node:
                    parts.append(text := node.text_content or "")
                    if in_link:
                        linked += (size := len(text.strip()))
                        away += size * is_away
                    if in_bold:
                        bold += len(text)
            else:
                role, tag = role_of(tag_id, _ANY_OTHER)
                if role == _UNSEEN:
                    pass
                elif role == _BREAK:
                    parts.append(_NEW_LINE)
                elif (child := node.first_child) is None and (
                    role < _BOX or (role == _BOX and not parts)
                ):
                    pass
                elif role <= _BOLD:
                    if tag == "code" and not parts and node.text_lexbor().strip().count("\n") > 1:
                        self._add_listing(node)  # though it has no `pre`
                    else:
                        stack.append((node, role, box, 0, 0, attributes))
                        in_bold += role == _BOLD
                        node = child
                        continue
                elif (names := judge(tag, attributes := node.attributes, node)) != SKIP:
                    if parts and role >= _BOX:
                        self._flush(box, linked, away, bold)
                        linked = away = bold = 0
                    if role == _CODE or (names == LISTING and role >= _BOX):
                        self._add_listing(node)
                    else:
                        stack.append((node, role, box, len(blocks), names, attributes))
                        if role >= _BOX:
                            box = tag
                            if role == _STRUCTURE:
                                self._open_structure(tag, attributes)
                        elif role == _LINK:
                            in_link += 1
                            href = attributes.get("href") or ""
                            is_away = href.startswith("http") and site not in href
                        node = child
                        continue
            node = node.next
        self._flush(box, linked, away, bold)

    def _flush(self, tag: str, linked: int, away: int, bold: int) -> None:
        """End a block with the text met since the last one."""
        text = "".join(self._parts).strip()
        self._parts.clear()
        # Splitting a paragraph into words is slow, and most need none of it.
        if "\n" in text or "\xa0" in text or "  " in text or "\t" in text:
            text = " ".join(text.split())
        kind: BlockKind = "item" if (marker := self._marker) else "text"
        if tag in _HEADINGS:
            kind, marker = "heading", _HEADINGS[tag]
        if _NEW_LINE not in text:
            if text:
                self.blocks.append(Block(text, tag, kind, marker, linked, away, bold))
                self._marker = ""
            return
        lines = text.replace(" \0", "\0").replace("\0 ", "\0")
        lines = lines.replace(_NEW_LINE, " " if kind == "heading" else "\n")
        # One <br> starts a line and two start a paragraph.
        for paragraph in filter(None, map(str.strip, lines.split("\n\n"))):
            counts = (count * len(paragraph) // len(text) for count in (linked, away, bold))
            self.blocks.append(Block(paragraph, tag, kind, marker, *counts))
            kind, marker, self._marker = "text", "", ""

    def _add_box(self, start: int, names: int, look: str) -> None:
        boxes, end = self.boxes, len(self.blocks)
        if boxes and (inner := boxes[-1]).start == start and inner.end == end:
            inner.names |= names
            inner.look = look[:6]
        # A lone listing's wrappers are named for its language and its buttons.
        elif end - start > 1 or self.blocks[start].kind != "code":
            boxes.append(Box(start, end, names, look[:6]))

    def _add_listing(self, node: LexborNode) -> None:
        if code := listing(node):
            self.blocks.append(Block(code, "pre", "code"))

    def _open_structure(self, tag: str, attributes: Attributes) -> None:
        lists = self._lists
        if tag == "li":
            number = lists[-1] if lists else None
            self._marker = "  " * min(len(lists) - 1, 8) + (
                "- " if number is None else f"{number}. "
            )
            if number is not None:
                lists[-1] = number + 1
        elif tag == "ul":
            lists.append(None)
        elif tag == "ol":
            start = attributes.get("start") or ""
            lists.append(int(start) if start.isdecimal() and len(start) < 9 else 1)
        elif tag == "tr":
            self._rows.append([])
        elif tag == "table":
            self._tables += 1
        elif self._rows:
            self._rows[-1].append(len(self.blocks))

    def _close_structure(self, tag: str, start: int) -> None:
        if tag == "li":
            self._marker = ""
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag == "tr" and (row := self._join_row(self._rows.pop())):
            self.blocks[start:] = [row]
            while self.boxes and self.boxes[-1].start >= start:
                self.boxes.pop()

    def _join_row(self, cells: list[int]) -> Block | None:
        """One block for a row of data. A row that lays out a page keeps its blocks."""
        if len(cells) < 2 or not 0 < len(self.blocks) - cells[0] <= 3 * len(cells):
            return None
        blocks = self.blocks[cells[0] :]
        if len(blocks) == 2 and blocks[1].kind == "code" and is_gutter(blocks[0].text):
            return blocks[1]
        if not all(map(_fits_a_cell, blocks)):
            return None
        texts = (
            " ".join([block.text for block in self.blocks[start:end]]).replace("|", "\\|")
            for start, end in zip(cells, [*cells[1:], len(self.blocks)], strict=True)
        )
        text = "| " + " | ".join(texts).replace("\n", " ") + " |"
        return Block(text, "tr", "row", linked=sum(b.linked for b in blocks), table=self._tables)


def _fits_a_cell(block: Block) -> bool:
    if block.kind == "code":
        return "\n" not in block.text
    return block.kind != "row" and block.tag != "h1" and len(block.text) < _LONGEST_CELL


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
