"""The blocks of an item's HTML, nearly all of which is its text."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from devtrends.text.html import notation
from devtrends.text.html.blocks import Block
from devtrends.text.html.listings import LISTING_CLASSES, is_styled_as_code
from devtrends.text.html.nesting import name_set
from devtrends.text.html.notation import Attributes
from devtrends.text.html.reader import FORMULA, LISTING, SKIP, BlockReader
from devtrends.text.html.recommendations import recommendations

# Boxes that plugins add to a post, in its page and in its feed alike.
ADDED_BOXES = name_set("""
    related-posts jp-relatedposts yarpp-related yarpp-related-rss crp_related sharedaddy
    related-articles recommended-posts recommended-articles recommended-for-you
    social-share share-buttons subscription-widget-wrap subscription-widget-wrap-editor
    """)
GALLERIES = name_set("""
    gallery wp-block-gallery tiled-gallery kg-gallery-card image-gallery-embed slideshow
    wp-block-jetpack-slideshow photo-gallery image-gallery
    """)
_VERDICTS = (
    dict.fromkeys(ADDED_BOXES | GALLERIES | {"carousel", "related"}, SKIP)
    | dict.fromkeys(LISTING_CLASSES, LISTING)
    | dict.fromkeys(notation.FORMULA_CLASSES, FORMULA)
)
_HIDING_STYLE = re.compile(notation.HIDING_STYLE, re.I)
HIDING_CLASSES = name_set("hidden d-none is-hidden sr-only visually-hidden screen-reader-text")
_SHOWN = re.compile(r":(?:block|flex|grid|inline|table)|\bd-\w\w-")  # on a wider screen
_MAX_PICTURES = 10


def fragment_blocks(tree: LexborHTMLParser) -> list[Block]:
    """Pictures are described only where they say more than the text does, as in a comic."""
    if not tree.body:
        return []
    reader = BlockReader(tree.body, _judge)
    left_out = recommendations(reader.blocks)
    blocks = [block for block in reader.blocks if block not in left_out] or reader.blocks
    described = descriptions(reader.pictures)
    return described + blocks if _length(blocks) < min(80, _length(described)) else blocks


def _length(blocks: list[Block]) -> int:
    return sum(len(block.text) for block in blocks)


def descriptions(pictures: list[LexborNode]) -> list[Block]:
    claims = (
        node.attrs.get(name) for node in pictures[:_MAX_PICTURES] for name in ("alt", "title")
    )
    texts = dict.fromkeys(" ".join(claim.split()) for claim in claims if claim)
    return [Block(text, "p") for text in texts if notation.is_description(text)]


def is_hidden(attributes: Attributes) -> bool:
    """Not for a tab or a fold, which the reader can open."""
    is_fold = "aria-labelledby" in attributes or attributes.get("hidden") == "until-found"
    if is_fold or attributes.get("role") in ("tabpanel", "region"):
        return False
    return "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style") or ""))


def follows_a_button(node: LexborNode) -> bool:
    """Whether what stands before a hidden box may open it, as in an accordion."""
    above = node.prev
    above = above.prev if above and above.is_empty_text_node else above
    child = above and next(above.iter(), None)
    return any(other and other.tag == "button" for other in (above, child))


def is_hidden_by_class(names: str) -> bool:
    return not HIDING_CLASSES.isdisjoint(names.split()) and not _SHOWN.search(names)


def _judge(tag: str, attributes: Attributes, node: LexborNode) -> int:
    if tag == "noscript":
        return 0 if node.first_child and _is_only_a_picture(node.first_child) else SKIP
    if not attributes:
        return 0
    names = attributes.get("class") or ""
    is_unshown = is_hidden(attributes) or (tag == "p" and is_hidden_by_class(names))
    if is_unshown and not follows_a_button(node):
        return SKIP
    for name in names.split():
        if name in _VERDICTS:
            return _VERDICTS[name]
    return LISTING if is_styled_as_code(attributes.get("style") or "") else 0


def _is_only_a_picture(node: LexborNode) -> bool:
    """The real image, where a script would load it lazily."""
    return node.tag == "img" and node.next is None
