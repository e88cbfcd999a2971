"""Refuses markup that would cost Lexbor quadratic time or memory, before it is parsed.

Three things do: open elements (each tag searches them), attributes (each is compared with its
tag's others) and formatting tags left open (each is copied into every later block). A quick screen
passes pages that are harmless at their worst. The rest have their tags followed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

MAX_DEPTH = 1_000
MAX_TAGS = 50_000
MAX_ATTRIBUTES = 4_000
_HARMLESS_VISITS = 300  # to open elements, for each byte of the page: half a second a megabyte
_HARMLESS_COPIES = 100_000_000  # bytes, were every tag to reopen all that could be open
_MAX_WORK = 30_000_000  # open elements that the parser visits, plus bytes that it copies
_MAX_NAMES = 10_000  # of elements and attributes, which the parser looks up in a fixed table
_NODE_BYTES = 200


class TooComplex(Exception):
    """Markup past a limit of nesting, tags or attributes."""


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_NEVER_OPEN = name_set(
    "area base body br col colgroup embed frame head hr html img input link meta param source "
    "track wbr"
)
_RAW = "script|style|textarea|title|xmp|iframe|noembed|noframes"
_FORMATTING = name_set("a b big code em font i nobr s small strike strong tt u")
_TABLE_PARTS = name_set("table tbody tfoot thead tr td th caption")
_TABLES = name_set("table template")
_CELLS = _TABLES | name_set("td th caption object applet marquee")
_BLOCKS = name_set(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup li main menu nav ol p pre section summary ul"
)
_SPECIAL = _BLOCKS | _CELLS | _TABLE_PARTS | {"button", "select", "noscript"}
_PARAGRAPH_SHIELDS = _CELLS | {"button"}
_LISTS = _SPECIAL - {"address", "div", "p"}
# A start tag: the open elements that it ends, and those that shield them from it.
_IMPLIED_ENDS = {
    "li": (("li",), _LISTS),
    "dd": (("dd", "dt"), _LISTS),
    "dt": (("dd", "dt"), _LISTS),
    "td": (("td", "th"), _TABLES),
    "th": (("td", "th"), _TABLES),
    "tr": (("td", "th", "tr"), _TABLES),
    "tbody": (("tbody", "thead"), _TABLES),
}
_ENDED_BY_A_SIBLING = name_set("option rt rp")

_VALUE = r"""=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)"""
_REST = rf"[^>=]*+(?:{_VALUE}[^>=]*+)*+"
_ATTRIBUTE = re.compile(rf"([^\s/>][^\s/>=]*+)(?:\s*+{_VALUE})?+", re.A)
_START_TAG = re.compile(rf"<(/?[a-zA-Z]{_REST})", re.A)
_NAME = re.compile(r"\A/?[^\s/]*", re.A)
_TAG = re.compile(
    rf"<(?:!--(?:-?>|.*?(?:--!?>|\Z))|(?=((?i:{_RAW}))[\s/>])({_REST})>?(.*?)(?:(?i:</\1)|\Z)"
    rf"|(/?[a-zA-Z]{_REST}))",
    re.S | re.A,
)
_FORMATS = "|".join(sorted(_FORMATTING - {"a"}))
_FORMATTING_TAG = re.compile(rf"<(/?)({_FORMATS}|html|body)(?=[\s/>])({_REST})", re.I | re.A)
# For the screen, which takes no notice of scripts and comments: the tags with attributes that the
# parser repeats or gathers. A link is among them only if it is long.
_REPEATED_TAG = re.compile(
    rf"<(?=[abcefhinstuA-U])((?:a\s(?=[^>]{{250}})|A\s"
    rf"|(?:{_FORMATS}|html|body|{_FORMATS.upper()}|HTML|BODY)\s){_REST})",
    re.A,
)
_BARE_TAG = re.compile(rf"<(?=[^>=]{{20}})(/?[a-zA-Z]{_REST})", re.A)
_LONG_TAG = 1_000  # bytes; a tag twice as long is sure to be found
_LARGE_PAGE = 150_000  # bytes; a smaller one has no room for very many names


def check(page: bytes) -> None:
    """Raise TooComplex unless parsing this UTF-8 is sure to be quick."""
    count = page.count(b"<")
    if count > MAX_TAGS:
        raise TooComplex(f"more than {MAX_TAGS:,} tags")
    if len(page) < 10_000 and count < 200:
        return
    html = page.decode("latin-1")  # a plain copy, in which markup reads the same
    if not _is_harmless(html, count):
        _OpenElements().follow(html)


def _is_harmless(html: str, count: int) -> bool:
    """Whether a page of `count` tags would be quick however they were nested."""
    visits = _HARMLESS_VISITS * len(html)
    if count * count > visits and count * (count - html.count("</")) > visits:
        return False
    if len(html) > _LARGE_PAGE:
        suspects = (_START_TAG if html.count("=") > 20_000 else _BARE_TAG).findall(html)
        if _has_too_many_attributes(suspects):
            return False
    if _has_too_many_attributes(list(_long_tags(html))):
        return False
    # The parser keeps one link open, and three alike of any other formatting tag.
    formatting = Counter(_REPEATED_TAG.findall(html))
    links = [tag for tag in formatting if tag[0] in "aA"]
    budget = _HARMLESS_COPIES // max(count, 1) - max(map(_weight, links), default=0)
    for link in links:
        del formatting[link]
    at_worst = sum(_weight(tag) * min(times, 3) for tag, times in formatting.items())
    return at_worst < budget or _most_left_open(html) < budget


def _has_too_many_attributes(tags: list[str]) -> bool:
    if sum(map(len, tags)) < 2 * MAX_ATTRIBUTES:
        return False
    names = [re.sub(_VALUE, " ", tag).replace("/", " ").split() for tag in set(tags)]
    work = sum(len(of_tag) ** 2 for of_tag in names) * len(tags) // len(names)
    return work > MAX_ATTRIBUTES**2 or len(set().union(*names)) > _MAX_NAMES


def _long_tags(html: str) -> Iterator[str]:
    """Found by looking for stretches without a ">", which spares a visit to every tag."""
    end = 0
    for at in range(0, len(html), _LONG_TAG):
        if at >= end and html.find(">", at, at + _LONG_TAG) < 0:
            start = max(end, html.rfind(">", end, at))
            tag = _START_TAG.search(html, start)
            if not tag:
                return
            end = tag.end()
            yield tag[1]


def _most_left_open(html: str) -> int:
    """The greatest weight of formatting tags that are open at once."""
    unclosed: dict[str, list[int]] = defaultdict(list)
    weight = most = 0
    for is_end, name, rest in _FORMATTING_TAG.findall(html):
        alike = unclosed[name.lower()]
        if not is_end:
            alike.append(_weight(name + rest) if rest else 0)
            weight += alike[-1]
            most = max(most, weight)
        elif alike:
            weight -= alike.pop()
    return most


def _count_attributes(tag: str) -> int:
    """Stops counting just past the limit."""
    return _ATTRIBUTE.subn("", tag, MAX_ATTRIBUTES + 2)[1] - 1


def _weight(tag: str) -> int:
    """Roughly the bytes of a copy of this element, whose attributes are nodes too."""
    return len(tag) + _NODE_BYTES * (1 + _count_attributes(tag))


class _OpenElements:
    """As much of HTML's tree construction as tells deep from merely unclosed."""

    def __init__(self) -> None:
        self._stack: list[str] = []
        self._open: Counter[str] = Counter()
        self._formatting: list[list[tuple[str, str]]] = [[]]  # name and tag, for each open cell
        self._counted: dict[str, int] = {}
        self._names: set[str] = set()
        self._work = 0
        self._root_attributes = 0

    def follow(self, html: str, *, nested: bool = False) -> None:
        for raw, raw_tag, content, tag in _TAG.findall(html):
            self._add_attributes(self._attributes(raw_tag or tag))
            if tag:
                self._take(tag)
            elif raw and "<" in content and self._in_drawing():
                # Inside SVG these hold markup, not text.
                if nested:
                    raise TooComplex("unclosed elements inside a drawing")
                self.follow(content, nested=True)

    def _attributes(self, tag: str) -> int:
        if (count := self._counted.get(tag)) is None:
            count = self._counted[tag] = _count_attributes(tag)
            if count <= MAX_ATTRIBUTES:
                self._names.update(_ATTRIBUTE.findall(tag))
            if len(self._names) > _MAX_NAMES:
                raise TooComplex(f"more than {_MAX_NAMES:,} names of elements and attributes")
        return count

    def _add_attributes(self, count: int) -> None:
        if count > MAX_ATTRIBUTES:
            raise TooComplex(f"a tag with more than {MAX_ATTRIBUTES:,} attributes")
        self._work += count * (30 + count)

    def _take(self, tag: str) -> None:
        name = (tag if tag.isalpha() else _NAME.findall(tag, 0, 80)[0]).lower()
        if name[0] == "/":
            self._end(name[1:])
        elif name in ("html", "body"):  # a second one adds its attributes to the first
            self._root_attributes += self._attributes(tag)
            self._add_attributes(self._root_attributes)
        elif name not in _NEVER_OPEN and not self._closes_itself(name, tag):
            self._start(name, tag)
        self._work += len(self._stack)
        if len(self._stack) > MAX_DEPTH:
            raise TooComplex(f"nested more than {MAX_DEPTH:,} deep")
        if self._work > _MAX_WORK:
            raise TooComplex("too many open elements and attributes")

    def _in_drawing(self) -> bool:
        return bool(self._open["svg"] or self._open["math"])

    def _closes_itself(self, name: str, tag: str) -> bool:
        if tag[-1] != "/" or name in _SPECIAL or name in _FORMATTING or name == "span":
            return False
        return name in ("svg", "math") or self._in_drawing()

    def _start(self, name: str, tag: str) -> None:
        if name in _TABLE_PARTS and name != "table" and not self._open["table"]:
            return
        if name in _BLOCKS:
            self._close("p", _PARAGRAPH_SHIELDS)
        if name in _IMPLIED_ENDS:
            ended, shields = _IMPLIED_ENDS[name]
            for other in ended:
                self._close(other, shields)
        elif name in _ENDED_BY_A_SIBLING:
            is_in_place = name[0] == "o" or self._open["ruby"]
            if is_in_place and self._stack and self._stack[-1] in _ENDED_BY_A_SIBLING:
                self._close(self._stack[-1], _CELLS)
        elif name in _FORMATTING:
            if name == "a" and any(other == "a" for other, _ in self._formatting[-1]):
                self._end("a")
            if self._formatting[-1].count((name, tag)) < 3:
                self._formatting[-1].append((name, tag))
            self._work += 10 * len(self._formatting[-1])
        if name in _CELLS:
            self._formatting.append([])
        self._stack.append(name)
        self._open[name] += 1

    def _end(self, name: str) -> None:
        if name in _FORMATTING:
            unclosed = self._formatting[-1]
            self._work += 10 * len(unclosed)
            for index in range(len(unclosed) - 1, -1, -1):
                if unclosed[index][0] == name:
                    del unclosed[index]
                    break
        if name in _FORMATTING or name == "form":
            if (found := self._find(name, _CELLS)) is not None:
                self._open[self._stack.pop(found)] -= 1  # blocks inside it stay open
        elif name in _TABLE_PARTS:
            self._close(name, _TABLES)
        else:
            self._close(name, _CELLS if name in _SPECIAL else _SPECIAL)

    def _close(self, name: str, shields: frozenset[str]) -> None:
        if (index := self._find(name, shields)) is None:
            return
        reopens = False
        while len(self._stack) > index:
            closed = self._stack.pop()
            self._open[closed] -= 1
            reopens = reopens or closed in _FORMATTING or closed in _SPECIAL
            if closed in _CELLS:
                self._formatting.pop()
        if reopens and (unclosed := self._formatting[-1]):
            still_open = sum(self._open[name] for name in {name for name, _ in unclosed})
            self._work += 20 * len(unclosed) + sum(_weight(t) for _, t in unclosed[still_open:])

    def _find(self, name: str, shields: frozenset[str]) -> int | None:
        if self._open[name]:
            for index in range(len(self._stack) - 1, -1, -1):
                if self._stack[index] == name:
                    return index
                if self._stack[index] in shields:
                    break
                self._work += 10  # our own steps are that much slower than the parser's
        return None
