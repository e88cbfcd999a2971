"""Links to other posts under a heading such as "Recommended for you"."""

import re

from devtrends.text.html.blocks import Block

_HEADING = re.compile(
    r"(?:recommended(?: for you| reading)?|more for you|read next|up next|most (?:read|popular)"
    r"|you (?:may|might) (?:also )?(?:like|enjoy|be interested in)(?: these)?|trending(?: now)?"
    r"|(?:related|recommended|popular|similar|more|recent) (?:posts|articles|stories|reads))\W*",
    re.I,
)
_LEAD_IN = re.compile(r"\W?(?:related|recommended|read (?:more|next|also)|also read) ?:", re.I)
_LONGEST_HEADING = 40
_LONGEST_BLURB = 250


def recommendations(blocks: list[Block]) -> set[Block]:
    """Each such heading with its links, and their blurbs and dates; and "Related: a link"."""
    found: set[Block] = set()
    for index, block in enumerate(blocks):
        is_new = len(block.text) < _LONGEST_HEADING and block not in found
        if is_new and _HEADING.fullmatch(block.text) and (end := _end_of_links(blocks, index + 1)):
            found.update(blocks[index:end])
        elif block.linked and block.is_link and _LEAD_IN.match(block.text):
            found.add(block)
    return found


def _end_of_links(blocks: list[Block], start: int) -> int | None:
    end = None
    for index in range(start, len(blocks)):
        block, above = blocks[index], blocks[index - 1]
        is_blurb = above.is_link and above.kind != "item" and block.kind == "text"
        if block.is_link or (is_blurb and len(block.text) < _LONGEST_BLURB and _is_title(above)):
            end = index + 1
        elif len(block.text) > _LONGEST_HEADING or index > (end or start) + 1:
            break
    return end


def _is_title(link: Block) -> bool:
    """A link that is a whole paragraph is no title, since the article may go on after it."""
    return link.tag != "p"
