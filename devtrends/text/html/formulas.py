"""Mathematics as one line of text: its TeX where the page has that, else as `(a+b)/2` or `x^2`."""

import re
from contextlib import suppress
from itertools import pairwise

import orjson
from selectolax.lexbor import LexborNode

_TEX_ATTRIBUTES = ("alttext", "data-latex", "data-tex", "data-expr")
_STYLE_GROUP = re.compile(r"\{\\(?:display|text|script)style\s(.*)\}", re.S)  # MediaWiki's
_PICTURED = re.compile(r"(?<![a-z])(?:math|(?:la)?tex|formula|equation)(?![a-z])")
_TEX = re.compile(r"\$[^$]++\$$|\$\$|\\[(\[]|.{0,30}\\[a-z]++[{^_]")
_RENDERER = re.compile(r"latex\.(?:php|codecogs)|/render/math|/math/render|_images/math/")
_ONE_TERM = re.compile(r"[-−]?(?:[\d.]+|[^\W\d]+)|\([^()]*\)|.?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2062\u2063")) | {0x2061: " ", 0x2064: " "}
_UNSEEN = frozenset({"annotation", "annotation-xml", "mphantom", "-comment"})
_SIGNS = {
    "mfrac": "/", "msup": "^", "mover": "^", "msub": "_", "munder": "_",
    "msubsup": "_^", "munderover": "_^",
}  # fmt: skip
_MAX_DEPTH = 30  # below this, a formula is only its characters


def formula(node: LexborNode) -> str:
    """Of a `math` element or a renderer's box, which may hold the same formula in three forms."""
    if _is_math_script(_next_element(node)):
        return ""  # MathJax 2 puts its source after what it has drawn
    sources = [node, *node.css("math, annotation, img, [data-latex], .katex-html")[:6]]
    text = next(filter(None, map(_tex, sources)), "")
    if not text:
        drawn = next((source for source in sources if source.tag == "math"), None)
        text = _mathml(drawn, 0) if drawn else _katex(node, 0)
    return _line(text)


def script_formula(script: LexborNode) -> str:
    """The source that MathJax 2 keeps in a script; empty for any other script."""
    if not _is_math_script(script):
        return ""
    text = script.text().strip().removeprefix("% <![CDATA[").removesuffix("%]]>")  # kramdown's
    return _line(re.sub(r"<[^<>]*+>", "", text) if text.startswith("<math") else text)


def image_formula(image: LexborNode, alt: str) -> str:
    """Empty unless the image is a formula."""
    attributes = image.attrs
    is_formula = _TEX.match(alt) or _PICTURED.search(attributes.get("class") or "")
    return _line(alt) if is_formula or _RENDERER.search(attributes.get("src") or "") else ""


def is_displayed(node: LexborNode) -> bool:
    """Whether it stands on a line of its own."""
    attributes = node.attrs
    look = f"{attributes.get('class')} {attributes.get('type')}".lower()
    return "display" in look or attributes.get("display") in ("block", "true")


def _line(text: str) -> str:
    text = " ".join(text.translate(_INVISIBLE).split())
    return group[1].strip() if (group := _STYLE_GROUP.fullmatch(text)) else text


def _next_element(node: LexborNode) -> LexborNode | None:
    following = node.next
    return following.next if following and following.is_empty_text_node else following


def _is_math_script(node: LexborNode | None) -> bool:
    return bool(node and node.tag == "script" and "math/" in (node.attrs.get("type") or ""))


def _tex(node: LexborNode) -> str | None:
    attributes = node.attributes
    if node.tag == "annotation":
        return node.text() if "tex" in (attributes.get("encoding") or "").lower() else None
    if node.tag == "img":
        return attributes.get("alt")
    if data := attributes.get("data-attrs"):  # Substack
        with suppress(ValueError, KeyError, TypeError):
            return str(orjson.loads(data)["persistentExpression"])
    return next(filter(None, map(attributes.get, _TEX_ATTRIBUTES)), None)


def _term(text: str) -> str:
    return text if len(text) < 40 and _ONE_TERM.fullmatch(text) else f"({text})"


def _joined(parts: list[str]) -> str:
    """With a space where two terms would read as one: 2 and 1/4, or x^2 and y."""
    pieces = parts[:1]
    for left, right in pairwise(parts):
        is_compound = any(sign in left[-12:] + right[:12] for sign in "/^_")
        is_word = len(left) > 1 and left[-2:].isalpha()
        touches = left[-1:].isalnum() and (
            right[:1].isalnum() or (is_compound and right[:1] == "(")
        )
        pieces.append(f" {right}" if touches and (is_compound or is_word) else right)
    return "".join(pieces)


def _mathml(node: LexborNode, depth: int) -> str:
    tag = node.tag or ""
    if tag in _UNSEEN:
        return ""
    if tag in ("mi", "mn", "mo", "mtext", "ms") or depth > _MAX_DEPTH:
        return node.text().strip() if tag != "mtext" else node.text()
    parts = [_mathml(child, depth + 1) for child in node.iter()]
    if not parts:
        return " " if tag == "mspace" else node.text().strip()
    if tag in _SIGNS and len(parts) == len(_SIGNS[tag]) + 1:
        is_stacked = node.attrs.get("linethickness") in ("0", "0px", "0em")  # n choose k
        signs = ["", *([" choose "] if is_stacked else _SIGNS[tag])]
        if tag == "mfrac" and len(parts[1]) > 1 and parts[1].isalpha():
            parts[1] = f"({parts[1]})"  # a product
        return "".join(sign + _term(part) for sign, part in zip(signs, parts, strict=True))
    if tag == "msqrt":
        return f"√{_term(_joined(parts))}"
    if tag == "mroot":
        return f"{_term(parts[0])}^(1/{_term(parts[-1])})"
    if tag == "mfenced":
        return f"{node.attrs.get('open') or '('}{', '.join(parts)}{node.attrs.get('close') or ')'}"
    if tag in ("mtable", "mtr"):
        return ("; " if tag == "mtable" else ", ").join(parts)
    return _joined(parts)


def _katex(node: LexborNode, depth: int) -> str:
    """KaTeX's HTML without its MathML. It lists what it stacks from the bottom up."""
    names = (node.attrs.get("class") or "").split() if node.is_element_node else []
    if depth > _MAX_DEPTH or not node.first_child:
        return node.text()
    if ("mfrac" in names or "msupsub" in names) and (stack := _stack(node)):
        levels = [_term(text) for level in stack.iter() if (text := _katex(level, depth + 4))]
        if "mfrac" in names:
            return "/".join(reversed(levels))
        is_lowered = "vlist-t2" in ((node.first_child.attrs.get("class")) or "")
        return "".join(map("".join, zip("_^" if is_lowered else "^", levels, strict=False)))
    parts = [_katex(child, depth + 1) for child in node.iter(include_text=True)]
    text = _joined(list(filter(None, parts)))
    return (
        "^" + _term(text) if "msupsub" in names else "√" + _term(text) if "sqrt" in names else text
    )


def _stack(node: LexborNode | None) -> LexborNode | None:
    for _ in range(3):
        node = node and node.first_child
        if not (node and node.is_element_node):
            return None
    return node
