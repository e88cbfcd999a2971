"""What the elements of a whole page are called, and which of them are not worth reading."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from devtrends.text.article import vocabulary
from devtrends.text.html.blocks import LISTING, SKIP, Attributes, BlockReader, Box, Judge
from devtrends.text.html.listings import LISTING_CLASSES, is_styled_as_code

# A set of the kinds of part in vocabulary.PARTS is a number with a bit for each.
PART = {name: 1 << index for index, name in enumerate([*vocabulary.PARTS, "post"])}
_PARTS_OF_WORD = {
    word: sum(PART[name] for name, words in vocabulary.PARTS.items() if word in words)
    for word in frozenset().union(*vocabulary.PARTS.values())
}
_PARTS_OF_NAME = (
    {name: PART[part] for name, part in vocabulary.WHOLE_NAMES.items()}
    | dict.fromkeys(vocabulary.POSTS, PART["post"])
    | dict.fromkeys(vocabulary.SKIPPED_BOXES, SKIP)
    | dict.fromkeys(LISTING_CLASSES, LISTING)
)
_PARTS_OF_TAG = _PARTS_OF_WORD | dict.fromkeys(vocabulary.SKIPPED_TAGS, SKIP)
_LAST_WORDS = frozenset(word.rpartition("-")[2] for word in _PARTS_OF_WORD)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# A class that begins so ("tag-comments", "has-sidebar") does not say what the element is.
_DESCRIPTIVE = frozenset({"tag", "category", "format", "status", "type", "has", "no", "with", "is"})
_DESCRIPTIVE |= {"bg", "color", "border", "tw", "css"}
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_TELLING_ATTRIBUTES = frozenset(
    {"id", "role", "style", "hidden", "itemprop", "data-testid", "data-role", "component"}
)
_NAMED_FOR_ITS_HEADING = frozenset({"section", "h1", "h2", "h3", "h4", "h5", "h6", "dt"})
_LONGEST_NAMES = 300
_PLENTY = 1_200  # characters
_MENU = PART["chrome"] | PART["share"] | PART["footer"]
_ALWAYS_BESIDE = PART["chrome"] | PART["footer"] | PART["overlay"]
_BESIDE = _ALWAYS_BESIDE | PART["aside"] | PART["teaser"] | PART["promo"] | PART["share"]
_CONTENT = PART["body"] | PART["post"] | PART["reply"]
_SLIGHT = 0.25  # of the text


def read_page(tree: LexborHTMLParser, site: str) -> BlockReader | None:
    """Read `main` alone, without its sidebars and menus, if that gives plenty of text.

    Otherwise read everything, since a short article or a wall may be anywhere.
    """
    if not (body := tree.body):
        return None
    headings = tree.tags("h1")
    main = next(filter(None, map(_main_around, headings[:2])), None)  # one may be the site's name
    root = main or body
    if (size := len(root.text_lexbor())) > _PLENTY:
        page = BlockReader(root, _judge_of(_Layout(headings, tree.tags("pre"), size)), site)
        if sum([len(block.text) - block.linked for block in page.blocks]) > _PLENTY:
            if main:
                page.boxes.append(Box(0, len(page.blocks), PART["main"], "main"))
            return page
    return BlockReader(body, _judge_of(None), site)


class _Layout:
    """Tells the boxes that are plainly beside the article, before any time is spent on them."""

    def __init__(self, headings: list[LexborNode], listings: list[LexborNode], size: int) -> None:
        self._spared = _lineage([*headings, *listings])
        self._frame = _lineage([h.parent and h.parent.parent for h in headings[:2]])
        self._slight = size * _SLIGHT

    def is_sideline(self, node: LexborNode, parts: int) -> bool:
        if parts & _CONTENT or node.mem_id in self._spared:
            return False
        # Inside the article, an aside or a card may be a part of it.
        is_outside = parts & _ALWAYS_BESIDE or (node.parent or node).mem_id in self._frame
        return bool(is_outside) and len(node.text_lexbor()) < self._slight


def _lineage(nodes: list[LexborNode | None]) -> set[int]:
    """The identities of these nodes and of all around them."""
    found = set()
    for node in nodes:
        while node and node.mem_id not in found:
            found.add(node.mem_id)
            node = node.parent
    return found


def _main_around(node: LexborNode) -> LexborNode | None:
    while parent := node.parent:
        node = parent
        if (tag := node.tag) == "main" or (tag == "div" and node.attrs.get("role") == "main"):
            return node
    return None


def _judge_of(layout: _Layout | None) -> Judge:
    def judge(tag: str, attributes: Attributes, node: LexborNode) -> int:
        """The kinds of part that an element seems to be, or SKIP or LISTING."""
        parts = _PARTS_OF_TAG.get(tag, 0)
        if attributes:
            names = attributes.get("class")
            if tag == "a" or tag == "span":
                if names and not vocabulary.SKIPPED_INLINE.isdisjoint(names.split()):
                    return SKIP
                return SKIP if tag == "span" and _is_hidden(attributes) else 0
            if names:
                if (named := _parts_of_names(names[:_LONGEST_NAMES])) < 0:
                    return named
                parts |= named
            if not _TELLING_ATTRIBUTES.isdisjoint(attributes):
                if (told := _parts_of_attributes(tag, attributes)) < 0:
                    return told
                parts |= told
        if parts & _BESIDE and (
            (tag == "ul" and parts & _MENU) or (layout and layout.is_sideline(node, parts))
        ):
            return SKIP
        return parts

    return judge


def _parts_of_attributes(tag: str, attributes: Attributes) -> int:
    # Hidden boxes are read, since tabs and streamed pages hide their content at first.
    parts = 0
    for key in _TELLING_ATTRIBUTES.intersection(attributes):
        value = (attributes[key] or "")[:_LONGEST_NAMES]
        if key in ("style", "hidden"):
            if "white-space" in value and is_styled_as_code(value):
                return LISTING
            parts |= PART["hidden"] if _is_hidden(attributes) else 0
        elif key == "role" and value in vocabulary.SKIPPED_ROLES:
            return SKIP
        elif key != "id" or not _is_slug(tag, value):
            parts |= max(0, _parts_of_names(value))
    return parts


def _is_slug(tag: str, name: str) -> bool:
    """Whether an id was made from a heading's words."""
    is_slug = tag in _NAMED_FOR_ITS_HEADING or name.count("-") > 2
    return is_slug and name not in ("comments", "related", "footer")


@lru_cache(maxsize=4096)
def _parts_of_names(names: str) -> int:
    parts = 0
    for name in names.split():
        if name in _PARTS_OF_NAME:
            if _PARTS_OF_NAME[name] < 0:
                return _PARTS_OF_NAME[name]
            parts |= _PARTS_OF_NAME[name]
        elif ":" not in name:  # a style for some state or screen
            parts |= _parts_of_words(name)
    return parts


@lru_cache(maxsize=4096)
def _parts_of_words(name: str) -> int:
    spelt = name if name.islower() else "-".join(_WORD.findall(name)).lower()
    words = spelt.replace("_", "-").split("-")
    if _LAST_WORDS.isdisjoint(words) or (len(words) > 1 and words[0] in _DESCRIPTIVE):
        return 0
    if name.startswith("post_message_"):  # vBulletin
        return PART["post"]
    parts, previous = 0, ""
    for word in words:
        if word in _LAST_WORDS:
            parts |= _PARTS_OF_WORD.get(word, 0) | _PARTS_OF_WORD.get(f"{previous}-{word}", 0)
        previous = word or previous
    return parts


def _is_hidden(attributes: Attributes) -> bool:
    return "hidden" in attributes or (
        "style" in attributes and bool(_HIDING_STYLE.search(attributes["style"] or ""))
    )
