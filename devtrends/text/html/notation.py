"""Inline markup that changes what text says, and how plain text writes it.

Without this, 10<sup>6</sup> reads as 106, and a price that was struck out as part of the new one.
"""

import re
from functools import lru_cache
from typing import Literal

from selectolax.lexbor import LexborNode

from devtrends.text.html.nesting import name_set

Attributes = dict[str, str | None]
Meaning = Literal[
    "", "unseen", "formula", "struck", "sup", "sub", "mark", "sidenote", "label", "card"
]

# These stand around struck text until its block is whole. The parser emits no lone surrogate.
STRUCK_START, STRUCK_END = "\ud800", "\ud801"

FORMULA_CLASSES = name_set("""
    katex katex-display MathJax MathJax_SVG MathJax_CHTML MathJax_Display MathJax_SVG_Display
    MJXc-display mwe-math-element latex-rendered
    """)
_CLASSES: dict[Meaning, str] = {
    "unseen": """
        sr-only visually-hidden visuallyhidden screen-reader-text headerlink hash-link anchor-link
        header-anchor anchorjs-link mw-editsection material-icons material-symbols-outlined
        copy-button copy-code copy-btn copybtn lang MathJax_Preview footnote-backref footnote-back
        reversefootnote data-footnote-backref mw-cite-backlink backrefs margin-toggle
        """,
    "formula": " ".join(FORMULA_CLASSES),
    "struck": "line-through strike strikethrough strikeout struck",
    "mark": "footnote footnote-ref footnote-reference footnote-anchor footnote-number noteref",
    "sup": "superscript",
    "sub": "subscript",
    "sidenote": "sidenote marginnote",
}
_MEANINGS = {name: meaning for meaning, names in _CLASSES.items() for name in names.split()}
HIDING_STYLE = r"display:\s*+none|visibility:\s*+hidden"
_STYLES: dict[Meaning, str] = {
    "unseen": HIDING_STYLE,
    "struck": r"line-through",
    "sup": r"vertical-align:\s*+super",
    "sub": r"vertical-align:\s*+sub",
}
_STYLE = re.compile("|".join(f"(?P<{name}>{style})" for name, style in _STYLES.items()), re.I)
# Style sheets set these apart from the word before them.
_LABEL = re.compile(
    r"(?<![a-z])(?:date|time|author|byline|badge|published|desc|description|subtitle)(?![a-z])"
)
_CARD = re.compile(r"(?:card|tile)(?!\S)")  # a link that style makes a box
_NOTE_LINK = re.compile(
    r"#(?:user-content-)?_?(?:fn|ftn|footnote|endnote|note|cite)[a-z_:-]{0,12}\d", re.I
)
_BACK_ARROWS = "↩↑⤴^\ufe0e\ufe0f"
_ORDINALS = frozenset({"st", "nd", "rd", "th", "er", "re", "ère", "ème", "º", "ª"})
_SIGNS = {"TM": "™", "SM": "℠"}
_ONE_TERM = re.compile(r"[-−+]?\w+(?:\.\d+)?|[-−+]")
_NOTE_NUMBERS = re.compile(r"\d{1,3}(?:[,–-] ?\d{1,3})*")
_LOWERED_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LONGEST_SCRIPT = 30  # characters; longer raised text is small print
_STRUCK_GAP = re.compile(f"{STRUCK_END}( ?){STRUCK_START}")
_STRUCK_EDGE = re.compile(rf"(?<=\w)(?={STRUCK_START})|(?<={STRUCK_END})(?=[\w$€£])")
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|svg)$|^(?:image|img|photo|picture)?\W*\d*$", re.I)
_PICTURED_TEXT = re.compile(r"emoji|emoticon|smil(?:ey|ie)")
_EMOJI = re.compile(r"[#*\d]?[^\0-\xff\w]{1,12}")


def meaning_of(attributes: Attributes) -> Meaning:
    """What an inline element's class, style or address makes of its text."""
    if (names := attributes.get("class")) and (meaning := _meaning_of_class(names[:300])):
        return meaning
    if (style := attributes.get("style")) and (found := _STYLE.search(style)):
        return next(meaning for meaning in _STYLES if found[meaning])
    if (href := attributes.get("href")) and "#" in href and _NOTE_LINK.search(href):
        return "mark"
    if attributes.get("role") in ("doc-noteref", "doc-backlink"):
        return "mark"
    return "unseen" if "hidden" in attributes else ""


@lru_cache(maxsize=2048)
def _meaning_of_class(names: str) -> Meaning:
    for name in names.split():
        if name in _MEANINGS:
            return _MEANINGS[name]
    if _CARD.search(names):
        return "card"
    return "label" if _LABEL.search(names) else ""


def raised(text: str, before: str, after: str) -> str:
    """A superscript. `before` and `after` are the characters on either side."""
    if text in _SIGNS:
        return _SIGNS[text]
    if text in _ORDINALS or text[0] == "[" or not any(map(str.isalnum, text)):
        return text
    if text.isdecimal() and after in ("/", "⁄") and not before.isalpha():
        return f" {text}"  # a fraction
    if _NOTE_NUMBERS.fullmatch(text) and before in '.,;:!?"”’':  # or nothing, as a note begins
        return f"[{text}]"
    return _script("^", text, after)


def lowered(text: str, before: str, after: str) -> str:
    if before in ("/", "⁄") or not any(map(str.isalnum, text)):
        return text
    if text.isdecimal() and before.isupper():  # so that CO₂ stays one word
        return text.translate(_LOWERED_DIGITS)
    return _script("_", text, after) if before.strip() else text


def _script(sign: str, text: str, after: str) -> str:
    if len(text) > _LONGEST_SCRIPT:
        return f" {text}"
    is_clear = _ONE_TERM.fullmatch(text) and not after.isalnum()
    return sign + (text if is_clear or text[0] + text[-1] == "()" else f"({text})")


def note_mark(text: str) -> str:
    """A link to a footnote as `[1]`, and a link back from one as nothing."""
    if not text.strip(_BACK_ARROWS):
        return ""
    is_mark = text[0] not in "[(" and (len(text) <= 3 or _NOTE_NUMBERS.fullmatch(text))
    return f"[{text}]" if is_mark else text


def struck(text: str) -> str:
    if not (words := text.strip()):
        return text
    return text.replace(words, f"{STRUCK_START}{words}{STRUCK_END}", 1)


def unstruck(text: str) -> str:
    return text.replace(STRUCK_START, "").replace(STRUCK_END, "")


def with_tildes(block: str) -> str:
    """Each run of struck text between `~~`, and apart from the word that replaces it."""
    block = _STRUCK_EDGE.sub(" ", _STRUCK_GAP.sub(r"\1", block))
    return block.replace(STRUCK_START, "~~").replace(STRUCK_END, "~~")


def is_emoji(image: LexborNode, alt: str) -> bool:
    if len(alt) > 30:
        return False
    return bool(_EMOJI.fullmatch(alt) or _PICTURED_TEXT.search(image.attrs.get("class") or ""))


def is_description(alt: str) -> bool:
    """Whether somebody wrote it, where a program would put in a file's name or "image"."""
    return not _FILE_NAME.search(alt[-100:])
