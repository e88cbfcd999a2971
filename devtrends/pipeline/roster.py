"""The configured sources, each with its row's id and its settings resolved."""

import dataclasses
from dataclasses import dataclass
from datetime import timedelta

from devtrends.config.secrets import Secrets, public_url
from devtrends.config.settings import Config
from devtrends.sources import sources_of
from devtrends.sources.base import Source
from devtrends.store.postgres.database import Connection
from devtrends.store.sources import SourceRow, source_ids, sync_sources
from devtrends.text.hashes import hash64
from devtrends.text.html import markup

# Keys that say when and by what road to poll, but nothing about how a reply is read.
_NOT_FOR_READING = frozenset(
    ("active", "interval", "budget", "cost", "proxy", "fallback_proxy", "refetch", "keep", "pages")
)


@dataclass(frozen=True, slots=True)
class ConfiguredSource:
    id: int
    source: Source
    interval: timedelta
    pages: str
    parser_hash: int  # a reply that was read under another value of this is read again


Roster = dict[int, ConfiguredSource]


async def sync_roster(conn: Connection, config: Config, secrets: Secrets) -> Roster:
    """Bring the database in line with the configuration. Only the lock's holder may."""
    rows = [_row(source, config, secrets) for source in sources_of(config).values()]
    async with conn.transaction():
        return _roster(config, await sync_sources(conn, rows))


async def read_roster(conn: Connection, config: Config) -> Roster:
    """The configured sources that the database already knows."""
    return _roster(config, await source_ids(conn, config.sources))


def _roster(config: Config, ids: dict[str, int]) -> Roster:
    roster = {}
    for name, source in sources_of(config).items():
        if name in ids:
            pages = source.pages or config.extract.pages
            options = [(k, v) for k, v in _options(source) if k not in _NOT_FOR_READING]
            parser_hash = hash64(source.type, source.version, markup.VERSION, pages, options)
            roster[ids[name]] = ConfiguredSource(
                ids[name], source, _interval(source, config), pages, parser_hash
            )
    return roster


def _row(source: Source, config: Config, secrets: Secrets) -> SourceRow:
    address = secrets.hide(public_url(source.address))
    return SourceRow(
        name=source.name,
        type=source.type,
        address=address,
        site=secrets.hide(public_url(source.site)),
        identity=hash64(source.type, address),
        # Credentials are in it, so it is too short to confirm a guess at one.
        settings_hash=hash64(source.type, _interval(source, config), _options(source)) >> 32,
        is_private=source.is_private,
        is_active=source.active,
        keep=source.keep,
    )


def _interval(source: Source, config: Config) -> timedelta:
    return config.schedule.interval if source.interval is None else source.interval


def _options(source: Source) -> list[tuple[str, object]]:
    """Only those that are set, so that a release that adds a key changes no hash."""
    return [
        (field.name, value)
        for field in dataclasses.fields(source)
        if field.name not in ("name", "group", "weight")
        and (value := getattr(source, field.name)) not in (field.default, {})
    ]
