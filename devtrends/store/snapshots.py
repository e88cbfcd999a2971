"""Profiles: each fetch's reading, and the snapshots that runs of equal readings make."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from operator import attrgetter

from devtrends.model import Snapshot
from devtrends.store.fetches import Fetch
from devtrends.store.postgres.database import Connection

_LEAST_TO_COLLAPSE = 100  # followers; small accounts really do halve
_READING = attrgetter("username", "followers", "counts", "verified")


@dataclass(frozen=True, slots=True)
class Collapse:
    """A profile's followers fell by more than half at once."""

    source_id: int
    platform: str
    username: str
    before: int
    after: int


@dataclass(slots=True)
class _Run:
    """A snapshot, with its fields in the order of the queries below."""

    username: str
    followers: int | None
    counts: Mapping[str, int]
    verified: bool | None
    raw_hash: bytes
    captured_at: datetime
    last_seen_at: datetime
    is_suspect: bool

    def says_the_same(self, other: "_Run") -> bool:
        return _READING(self) == _READING(other)


async def write_snapshots(
    conn: Connection, readings: Sequence[tuple[Fetch, Snapshot]]
) -> tuple[int, list[Collapse]]:
    """Returns how many readings were new or corrected, and those that are a sudden collapse."""
    changed = await conn.fetchmany(
        """INSERT INTO readings AS r VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
           ON CONFLICT (fetch_id, platform, account) DO UPDATE
           SET username = $5, followers = $6, counts = $7, verified = $8
           WHERE (r.username, r.followers, r.counts, r.verified) IS DISTINCT FROM ($5, $6, $7, $8)
           RETURNING platform, account, captured_at, source_id""",
        [
            (
                fetch.id,
                fetch.source_id,
                s.platform,
                s.account,
                s.username,
                s.followers,
                s.counts,
                s.verified,
                fetch.raw_hash,
                fetch.fetched_at,
                fetch.last_seen_at,
            )
            for fetch, s in readings
        ],
    )
    collapses = []
    earliest = {
        (row["platform"], row["account"]): row
        for row in sorted(changed, key=lambda row: row["captured_at"], reverse=True)
    }
    for (platform, account), row in earliest.items():
        if fall := await _rebuild(conn, platform, account, row["captured_at"], row["source_id"]):
            collapses.append(fall)
    return len(changed), collapses


async def _rebuild(
    conn: Connection, platform: str, account: str, since: datetime, source_id: int
) -> Collapse | None:
    """Fold the readings from `since` on into snapshots again. Returns a collapse at `since`."""
    key = platform, account, since
    await conn.execute(
        """WITH later AS (
               DELETE FROM snapshots WHERE platform = $1 AND account = $2 AND captured_at >= $3)
           UPDATE snapshots SET last_seen_at = coalesce((
               SELECT last_seen_at FROM readings
               WHERE platform = $1 AND account = $2 AND captured_at < $3
               ORDER BY captured_at DESC LIMIT 1), captured_at)
           WHERE platform = $1 AND account = $2 AND captured_at < $3 AND last_seen_at >= $3""",
        *key,
    )
    rows = await conn.fetch(
        """(SELECT username, followers, counts, verified, raw_hash, captured_at, last_seen_at,
                   is_suspect
            FROM snapshots WHERE platform = $1 AND account = $2 ORDER BY captured_at DESC LIMIT 1)
           UNION ALL
           SELECT username, followers, counts, verified, raw_hash, captured_at, last_seen_at, false
           FROM readings WHERE platform = $1 AND account = $2 AND captured_at >= $3
           ORDER BY captured_at, raw_hash""",
        *key,
    )
    runs: list[_Run] = []
    collapse = None
    for run in (_Run(*row) for row in rows):
        if runs and runs[-1].says_the_same(run):
            runs[-1].last_seen_at = max(runs[-1].last_seen_at, run.last_seen_at)
            continue
        before, after = runs[-1].followers if runs else None, run.followers
        if before and after is not None and before >= _LEAST_TO_COLLAPSE and after * 2 < before:
            run.is_suspect = True
            if run.captured_at == since:
                collapse = Collapse(source_id, platform, run.username, before, after)
        runs.append(run)
    await conn.executemany(
        """INSERT INTO snapshots (platform, account, username, followers, counts, verified,
                                  raw_hash, captured_at, last_seen_at, is_suspect)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
           ON CONFLICT (platform, account, captured_at) DO UPDATE SET last_seen_at = $9""",
        [(platform, account, *astuple(run)) for run in runs],
    )
    return collapse


async def confirm_snapshots(conn: Connection, seen: Sequence[tuple[int, datetime]]) -> None:
    """(fetch id, when): the same reply came again, so what was read from it still holds."""
    await conn.executemany(
        """WITH confirmed AS (
               UPDATE readings SET last_seen_at = greatest(last_seen_at, $2) WHERE fetch_id = $1
               RETURNING platform, account, captured_at)
           UPDATE snapshots s SET last_seen_at = greatest(s.last_seen_at, $2) FROM confirmed c
           WHERE (s.platform, s.account) = (c.platform, c.account) AND s.captured_at = (
               SELECT max(captured_at) FROM snapshots
               WHERE (platform, account) = (c.platform, c.account)
                 AND captured_at <= c.captured_at)""",
        seen,
    )
