"""Every key of `config.toml`, with its default. The annotations drive validation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Literal, NewType

from devtrends.model import ConfigError

Url = NewType("Url", str)  # http or https
Secret = NewType("Secret", str)  # never logged, stored or shown
Size = NewType("Size", int)  # bytes, written as "20 MB"
Network = IPv4Network | IPv6Network
ProxyUrl = Url | Literal[False]  # false: connect directly
Pages = Literal["auto", "always", "never"]

MB = 1000**2
GB = 1000**3


class Invalid(ValueError):
    """Raised by a settings class's `__post_init__`, for a rule that a type cannot express."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True)
class Between:
    """The range of a number, as in `Annotated[int, Between(1, 100)]`. None may be negative."""

    low: float
    high: float


@dataclass(frozen=True)
class Rate:
    """Written as "1200/min"."""

    amount: float
    period: timedelta


@dataclass(frozen=True)
class Address:
    """Written as "127.0.0.1:8420"."""

    host: str
    port: int


@dataclass(frozen=True, kw_only=True)
class DatabaseSettings:
    dsn: str | None = None
    directory: Path | None = None  # loading fills in the default and makes it absolute

    def __post_init__(self) -> None:
        if self.dsn and not self.dsn.startswith(("postgresql://", "postgres://")):
            raise Invalid("dsn", 'expected a URL such as "postgresql://host/devtrends"')


@dataclass(frozen=True, kw_only=True)
class ScheduleSettings:
    tick: timedelta = timedelta(seconds=15)
    interval: timedelta = timedelta(minutes=30)


@dataclass(frozen=True, kw_only=True)
class HostSettings:
    """`[fetch.hosts."example.com"]`: exceptions for one host."""

    per_host: Annotated[int, Between(1, 10_000)] | None = None
    host_delay: timedelta | None = None
    # What a 429 or 503 pauses. By default a 429 pauses the origin and a 503 the source.
    pause: Literal["source", "origin"] | None = None
    proxy: ProxyUrl | None = None


@dataclass(frozen=True, kw_only=True)
class FetchSettings:
    concurrency: Annotated[int, Between(1, 10_000)] = 20
    per_host: Annotated[int, Between(1, 10_000)] = 2
    host_delay: timedelta = timedelta(seconds=1)
    timeout: timedelta = timedelta(seconds=30)
    attempts: Annotated[int, Between(1, 100)] = 3
    backoff: timedelta = timedelta(seconds=1)
    allow_private: tuple[Network, ...] = ()
    proxy: ProxyUrl | None = None
    contact: str | None = None  # a URL or address for the User-Agent
    max_size: Size = Size(32 * MB)
    hosts: Mapping[str, HostSettings] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class BudgetSettings:
    rate: Rate = Rate(1200, timedelta(minutes=1))
    burst: float | None = None

    @property
    def capacity(self) -> float:
        return self.rate.amount if self.burst is None else self.burst


@dataclass(frozen=True, kw_only=True)
class ExtractSettings:
    pages: Pages = "auto"
    budget: str = "default"
    max_age: timedelta | None = None  # no page is fetched for an entry last mentioned before this


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    listen: Address | Literal[False] = Address("127.0.0.1", 8420)
    token: Secret | None = None
    public: bool = False
    hosts: tuple[str, ...] = ()  # further names that the Host header may carry


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    webhook: Url | None = None
    format: Literal["auto", "json", "slack", "discord", "ntfy"] = "auto"


@dataclass(frozen=True, kw_only=True)
class RetentionSettings:
    payloads: timedelta = timedelta(days=180)
    pages: timedelta = timedelta(days=30)
    entries: timedelta | None = None
    max_size: Size = Size(10 * GB)  # of all payloads, compressed
    min_free: Size = Size(500 * MB)  # below this, page fetching pauses


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """What every source takes. A source type adds its own keys by subclassing."""

    # Set by loading, not by a key.
    name: str = ""
    unusable: str | None = None  # why it cannot be polled, such as a missing credential

    active: bool = True
    interval: timedelta | None = None  # None: `schedule.interval`
    budget: str = "default"
    cost: float = 1  # tokens a request, or an item where the service bills by item
    headers: Mapping[str, str] = field(default_factory=dict)
    proxy: ProxyUrl | None = None
    fallback_proxy: Url | None = None
    pages: Pages | None = None  # None: `extract.pages`
    refetch: bool = False  # once a day, ask without validators
    group: tuple[str, ...] = ()  # names for `group:` in a query
    weight: float = 1  # multiplies its votes
    keep: timedelta | None = None  # limits its payloads and everything derived from them

    def check_options(self) -> None:
        """Raise `Invalid` for keys that do not fit together. Not called if `unusable`."""


@dataclass(frozen=True, kw_only=True)
class Config:
    # Set by loading, not by a key.
    path: Path | None = None
    # The value of each `${NAME}` that was read.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Key: why its `${NAME}` has no value. The key holds its default, so call `require` first.
    missing: Mapping[str, str] = field(default_factory=dict)

    database: DatabaseSettings = DatabaseSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    fetch: FetchSettings = field(default_factory=FetchSettings)
    budgets: Mapping[str, BudgetSettings] = field(
        default_factory=lambda: {"default": BudgetSettings()}
    )
    extract: ExtractSettings = ExtractSettings()
    web: WebSettings = WebSettings()
    alerts: AlertSettings = AlertSettings()
    retention: RetentionSettings = RetentionSettings()
    topics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # topic: its terms
    mute: Mapping[str, str] = field(default_factory=dict)  # name: query
    sources: Mapping[str, SourceSettings] = field(default_factory=dict)

    def require(self, *keys: str) -> None:
        """Refuse to go on if one of these keys (by default, any key) lacks its credential."""
        problems = [
            f"{self.path}: {key}: {why}"
            for key, why in self.missing.items()
            if not keys or key in keys
        ]
        if problems:
            raise ConfigError("\n".join(problems))
