"""Which watches have passed over the past under their present settings."""

from dataclasses import dataclass
from datetime import datetime

from devtrends.config.settings import Config, WatchSettings
from devtrends.store import told
from devtrends.store.postgres.database import Connection
from devtrends.text.hashes import hash64


@dataclass(frozen=True, slots=True)
class Watch:
    id: int
    name: str
    settings: WatchSettings


async def started_watches(conn: Connection, config: Config) -> list[Watch]:
    return [
        Watch(sender.id, name, config.watches[name])
        for name, sender in (await told.load_senders(conn, "watch")).items()
        if name in config.watches and sender.settings_hash == _hash(config.watches[name])
    ]


async def start_watch(conn: Connection, name: str, settings: WatchSettings, now: datetime) -> Watch:
    sender = await told.start_sender(
        conn, "watch", name, _hash(settings), now, by_event=settings.by_event
    )
    return Watch(sender.id, name, settings)


def _hash(watch: WatchSettings) -> int:
    return hash64(watch.query, watch.rising, watch.min_sources, watch.min_points, watch.by_event)
