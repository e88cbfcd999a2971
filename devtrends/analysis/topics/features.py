"""What the linear model sees of a title and a URL. Training and classifying share it.

| Feature          | Stands for                                        |
|------------------|---------------------------------------------------|
| `kernel`, `a b`  | a word of the title, or two                       |
| `kerne-`         | any word that starts so                           |
| `:<ker`, `:rnel` | four letters of any word; `<` and `>` are its ends |
| `/word`, `@host` | a word of the URL; its host, or host and folder   |
| `=rust`, `~rust` | a term or a hint of that topic; with `+`, several |
| `/=rust`         | the same in the URL                               |
"""

import math
import re
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from devtrends.analysis.topics.vocabulary import Rule, Strength, Vocabulary

_MAX_TITLE = 300
_MAX_URL = 300
_STEM = 5
_URL = re.compile(r"(?:[^:/?#]*://)?(?:[^/?#]*@)?(?:www\.)?([^/?#:]*)[^/?#]*([^?#]*)")
_URL_WORD = re.compile(r"[a-z]+(?:\+\+|\d{1,2}(?![a-z\d]))?")
_MARKS = {Strength.TERM: "=", Strength.HINT: "~"}


class TitleFeatures(NamedTuple):
    features: dict[str, str]  # each with the words that it stands for
    scale: float  # what each feature counts for
    host: str
    title_rules: list[Rule]
    url_rules: list[Rule]
    ordinary: set[str]  # homonyms that the title uses only as ordinary English


def read_features(vocabulary: Vocabulary, title: str, url: str) -> TitleFeatures:
    words, ordinary_at = vocabulary.read(title[:_MAX_TITLE])
    title_rules = vocabulary.find(words, ordinary_at)
    kept = ["" if at in ordinary_at else word for at, word in enumerate(words)]
    ordinary = {words[at] for at in ordinary_at}.difference(kept)

    host, path = _URL.findall(url[:_MAX_URL].encode(errors="ignore").decode().lower())[0]
    segments = [segment for segment in unquote(path).split("/") if segment]
    # A slug repeats the title, but without the case that tells "Go" from "go".
    address = _URL_WORD.findall(host.removeprefix("go."))
    address += [word for word in _URL_WORD.findall(" ".join(segments)) if word not in ordinary]
    url_rules = [rule for rule in vocabulary.find(address) if rule not in title_rules]

    features = {f"/{word}": word for word in address if word not in words}
    for word in filter(None, kept):
        features[word] = word
        if len(word) >= _STEM:
            features[f"{word[:_STEM]}-"] = word
    # So that a long title weighs no more than a short one.
    scale = 4 / math.sqrt(len(features) + 8)
    features |= _pieces([*address, *kept])
    for first, second in pairwise(kept):
        if first and second:
            pair = f"{first} {second}"
            features[pair] = pair
    for place in (host, f"{host}/{segments[0]}") if segments else (host,):
        features[f"@{place}"] = place
    for prefix, rules in (("", title_rules), ("/", url_rules)):
        for topic, kind, term in rules:
            if kind in _MARKS:
                name = f"{prefix}{_MARKS[kind]}{topic}"
                if features.setdefault(name, term) != term:
                    features[f"{name}+"] = term
    return TitleFeatures(features, scale, host, title_rules, url_rules, ordinary)


def _pieces(words: list[str]) -> dict[str, str]:
    """These tell what an unknown name is made of: "rustls", "pgvector", "pythonspeed.com"."""
    marked = {f"<{word}>": word for word in words if len(word) > 3}
    return {f":{m[at : at + 4]}": word for m, word in marked.items() for at in range(len(m) - 3)}
