"""The one interface behind which every source type lives."""

from abc import abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from types import ModuleType
from typing import ClassVar
from urllib.parse import urlsplit

from xxhash import xxh32_hexdigest

from devtrends.model import Failure, Normalized, Outcome, Payload
from devtrends.net.attempts import is_challenge
from devtrends.net.errors import Walled
from devtrends.net.http import Reply
from devtrends.sources.past import PastWanted
from devtrends.sources.poll import Fetched, Fetcher, Poll
from devtrends.text.html.walls import CHALLENGE
from devtrends.text.refusals import THROTTLED, refusal

# Hosts whose feeds each have an author of their own.
_PUBLISHING_HOSTS = frozenset(
    "bsky.app codeberg.org dev.to github.com gitlab.com medium.com openrss.org "  # noqa: SIM905
    "raw.githubusercontent.com buttondown.com world.hey.com youtube.com".split()
)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


@dataclass(frozen=True, kw_only=True)
class Source(Fetcher):
    """A source type: its fields are its keys in `config.toml`, and each needs a default."""

    # Raise it when `normalize` would read a stored payload differently.
    version: ClassVar[int] = 1
    is_private: ClassVar[bool] = False  # a public site shows nothing of it
    slows_when_quiet: ClassVar[bool] = False  # unless its `interval` is set
    # Its list reaches far back without dates, so the undated items of a first poll are not news.
    has_backlog: ClassVar[bool] = False
    # Its replies may be RSS or Atom, whose unchanged items can be cut out before `normalize`.
    is_xml_feed: ClassVar[bool] = False

    @property
    def type(self) -> str:
        return self.__class__.__module__.rpartition(".")[2]

    @property
    @abstractmethod
    def address(self) -> str:
        """A URL for what is polled. It is shown, and recognises the source under a new name."""

    @property
    def site(self) -> str:
        """Sources of one site do not count as independent. Empty: this one stands alone."""
        parts = urlsplit(self.address)
        host = (parts.hostname or "").removeprefix("www.")
        if "." not in host or host.rpartition(".")[2].isdigit():  # a local bridge to anywhere
            return ""
        if host in _PUBLISHING_HOSTS or host.startswith(("rsshub.", "feeds.")):
            # A query tells feeds apart, but may hold a token under any name.
            query = f"#{xxh32_hexdigest(parts.query.encode())}" if parts.query else ""
            return f"{host}{parts.path.rstrip('/')}{query}"
        return host

    @property
    def poll_cost(self) -> float:
        """The tokens to set aside before a poll begins, so that it is not cut short."""
        return self.cost

    @property
    def is_incremental(self) -> bool:
        """Whether a poll gives only what is new, so that an empty one proves nothing."""
        return False

    @property
    def has_past(self) -> bool:
        return type(self).fetch_past is not Source.fetch_past

    def trusts(self, url: str) -> bool:
        """Whether a link in a reply stays on the configured host, and on the headers' origin."""
        own, other = urlsplit(self.address), urlsplit(url)
        return own[:2] == other[:2] if self.headers else own.hostname == other.hostname

    def disable_for_lack_of(self, *credentials: str) -> None:
        """For `__post_init__`. An error of the configuration would stop every other source too."""
        fix = f'add {credentials[0]} = "${{NAME}}" and set that variable'
        object.__setattr__(self, "unusable", f"{' and '.join(credentials)}: not set; {fix}")

    def judge(self, reply: Reply) -> None:
        judge_reply(reply)

    @abstractmethod
    def normalize(self, payload: Payload) -> Normalized:
        """Read every item, or raise `Failure`. Pure: no clock, network or database."""

    async def fetch_past(self, poll: Poll, wanted: PastWanted, position: str) -> Fetched:
        """One page for `backfill`, as the part `wanted.part`. The first position is empty."""
        raise Failure(Outcome.FAILED, f'the type "{self.type}" cannot backfill')

    def next_past(self, payload: Payload, position: str) -> str | None:
        """The position of the next older page, if there is one. By default, pages are numbered."""
        return str(int(position or 1) + 1)


def source_in(module: ModuleType) -> type[Source]:
    """The one source type that a module defines."""
    (found,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Source)
        and value.__module__ == module.__name__
    )
    return found


def judge_reply(reply: Reply) -> None:
    """What a status usually means, and the 200s that are no answer."""
    status = reply.status
    if status == 304:
        return
    message = f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()
    if is_challenge(reply):
        raise Walled(f"{message}: {CHALLENGE}")
    if 200 <= status < 300:
        judge_body(reply.body)
        return
    if status in (429, 503):
        raise Failure(Outcome.BLOCKED, message)
    if status in (404, 410):
        raise Failure(Outcome.ABSENT, message)
    if status in (408, 425) or status >= 500:
        raise Failure(Outcome.TRANSIENT, message)
    if status == 403:  # where no credential is at fault, this is how bots are turned away
        found = refusal(reply.body)
        raise _turned_away(found, f"{message}: {found}" if found else message)
    raise Failure(Outcome.FAILED, message)


def judge_body(body: bytes) -> None:
    if not body or body.isspace():
        raise Failure(Outcome.BLOCKED, "the reply is empty")
    if found := refusal(body):
        raise _turned_away(found, f"the reply is {found}")


def _turned_away(found: str | None, message: str) -> Failure:
    return Failure(Outcome.BLOCKED, message) if found in (None, THROTTLED) else Walled(message)
