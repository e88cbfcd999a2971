"""Keep the configuration's credentials out of logs, errors and stored replies.

A value is secret for where it stands (a `Secret` key, a password, a header or parameter with a
telling name), not for coming from the environment: base URLs and usernames come from there too.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import quote, quote_plus, unquote

from devtrends.config.settings import Config, Secret, SourceSettings
from devtrends.config.validation import annotations

MASK = "***"

_TELLING_NAME = re.compile(
    r"(?:token|secret|key|passw(?:or)?d|credentials?|signature|cookie|authorization|webhook)$"
    r"|(?:^|[\W_])(?:auth|pass|pwd|sig|session|jwt|pat|token|secret)(?:$|[\W_])",
    re.IGNORECASE,
)
# `sort_key` and `PROJECT_KEY` hold words, so under such a name plain words are no secret.
_VAGUE_NAME = re.compile(r"(?<!api)(?<!api[_-])(?<!access[_-])(?<!secret[_-])key$", re.IGNORECASE)
_WORDS = re.compile(r"(?:[A-Za-z][a-z]*+[_.,/-]?){1,4}")
_USERINFO = re.compile(r"(?<=://)[^/?#\s\"<>]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&;#])([^=&;#?\s]{1,100})=([^&#\s]+)")
_RANDOM = re.compile(r"(?<![\w-])(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z])[\w-]{16,}")


def public_url(url: str) -> str:
    """The URL without its user and password, and with telling parameters masked."""
    url = re.sub(r"^([A-Za-z][\w+.-]*://)[^/?#]*@", r"\1", url)
    return _PARAMETER.sub(lambda m: f"{m[1]}={MASK}" if _TELLING_NAME.search(m[1]) else m[0], url)


class Secrets:
    def __init__(self, config: Config) -> None:
        shared = {v for name, v in config.variables.items() if _is_credential(name, v)}
        for proxy in (config.fetch.proxy, *(host.proxy for host in config.fetch.hosts.values())):
            shared.update(_in_url(proxy or ""))
        own = {name: set(credentials_of(source)) for name, source in config.sources.items()}
        sent = shared.union(*own.values())
        self._shared = _echoes(shared)
        self._own = {name: _echoes(found) for name, found in own.items() if found}
        self._sent = _echoes(sent)

        hidden = sent | set(_never_sent(config))
        for value in config.variables.values():  # such as a private feed's whole URL
            hidden.update(_RANDOM.findall(re.sub(r"^\w+://[^/?#]*", "", value)))
        self._hidden = _spellings(value for value in hidden if len(value) >= 4)

    def hide(self, text: str) -> str:
        """For a log line, an error or a URL that will be stored or shown."""
        if "@" in text:
            text = _USERINFO.sub(MASK, text)
        for secret in self._hidden:
            if secret in text:
                text = _mask(secret, text)
        return text

    def scrub(self, body: bytes, source: str | None = None) -> bytes:
        """Mask credentials that a reply echoes. Naming its source spares looking for others'."""
        for secret in self._sent if source is None else self._own.get(source, []) + self._shared:
            body = body.replace(secret, MASK.encode())
        return body


def _mask(secret: str, text: str) -> str:
    if _is_distinctive(secret):
        return text.replace(secret, MASK)
    # A weak secret may also be part of a host, a path or a longer word.
    return re.sub(rf"(?<![\w./-]){re.escape(secret)}(?![\w/-]|\.\w)", MASK, text)


def _is_distinctive(value: str) -> bool:
    """Whether finding this in a text means finding the secret, not a word or number like it."""
    is_word = value.isalpha() and (value.islower() or value.istitle())
    return len(value) >= (16 if value.isdigit() else 12 if is_word else 8)


def _is_credential(name: str, value: str) -> bool:
    if "://" in value or not _TELLING_NAME.search(name):
        return False
    return not (_VAGUE_NAME.search(name) and _WORDS.fullmatch(value))


def _spellings(secrets: Iterable[str]) -> list[str]:
    """As a URL or JSON would carry each. Longest first, since one may hold another."""
    found = set()
    for secret in secrets:
        found.add(secret)
        if not secret.replace("-", "").replace("_", "").isalnum() or not secret.isascii():
            raw = secret.encode(errors="replace")
            found |= {quote(raw), quote(raw, safe=""), quote_plus(raw), secret.replace("/", r"\/")}
    return sorted(found, key=len, reverse=True)


def _echoes(secrets: Iterable[str]) -> list[bytes]:
    return [text.encode(errors="replace") for text in _spellings(filter(_is_distinctive, secrets))]


def _never_sent(config: Config) -> Iterator[str]:
    """No source can echo these, so they are hidden but never scrubbed."""
    yield config.web.token or ""
    # A database's password is often "postgres", which the news is full of.
    yield from filter(_is_distinctive, _in_url(config.database.dsn or ""))
    for channel in config.channels.values():
        cls: type = type(channel)
        yield from (getattr(channel, name) or "" for name in _secret_keys(cls))
        for url in (value for value in vars(channel).values() if _is_url(value)):
            yield from _in_url(url)
            path = url.partition("://")[2].partition("/")[2]
            yield from _RANDOM.findall(path)
            if path:  # with Slack, Discord and ntfy, the path is the credential
                yield url


def credentials_of(source: SourceSettings) -> Iterator[str]:
    cls: type = type(source)
    for name in _secret_keys(cls):
        yield getattr(source, name) or ""
    for value in vars(source).values():
        if _is_url(value):
            yield from _in_url(value)
    for name, value in source.headers.items():
        if _TELLING_NAME.search(name):
            yield from _in_header(name, value)


def _is_url(value: object) -> bool:
    return isinstance(value, str) and "://" in value


def _in_header(name: str, value: str) -> Iterator[str]:
    if name.lower() == "cookie":  # most cookies are plain preferences
        yield value
        for cookie in value.split(";"):
            yield from _RANDOM.findall(cookie.partition("=")[2])
    elif name.lower() == "authorization":
        yield value.rpartition(" ")[2]
    else:
        yield value.removeprefix("Bearer ")


def _in_url(url: str) -> Iterator[str]:
    if "@" in url and (userinfo := _USERINFO.search(url)):
        user, _, password = userinfo[0].partition(":")
        yield from (password, unquote(password))
        yield from _RANDOM.findall(user)  # some services take a token as the user
        yield base64.b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode()
    if "=" in url:
        for name, value in _PARAMETER.findall(url):
            if _is_credential(name, value):
                yield from (value, unquote(value))


@cache
def _secret_keys(cls: type) -> list[str]:
    return [name for name, kind in annotations(cls).items() if kind in (Secret, Secret | None)]
