"""Profiles: each fetch's reading, and the snapshots that runs of equal readings make."""

from collections.abc import Sequence
from datetime import datetime

from devtrends.model import Json, Snapshot
from devtrends.store.fetches import Fetch
from devtrends.store.postgres.database import Connection


async def write_snapshots(
    conn: Connection, readings: Sequence[tuple[Fetch, Snapshot]]
) -> tuple[int, list[dict[str, Json]]]:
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
        if fallen := await _rebuild(conn, platform, account, row["captured_at"]):
            collapses.append(fallen | {"source_id": row["source_id"]})
    return len(changed), collapses


async def _rebuild(
    conn: Connection, platform: str, account: str, since: datetime
) -> dict[str, Json] | None:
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
    runs: list[dict[str, Json]] = []
    collapse = None
    for row in rows:
        if runs and tuple(runs[-1].values())[:4] == tuple(row)[:4]:
            runs[-1]["last_seen_at"] = max(runs[-1]["last_seen_at"], row["last_seen_at"])
            continue
        run = dict(row)
        if runs and _is_collapse(runs[-1]["followers"], run["followers"]):
            run["is_suspect"] = True
            if run["captured_at"] == since:
                collapse = run | {"platform": platform, "before": runs[-1]["followers"]}
        runs.append(run)
    await conn.executemany(
        """INSERT INTO snapshots (platform, account, username, followers, counts, verified,
                                  raw_hash, captured_at, last_seen_at, is_suspect)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
           ON CONFLICT (platform, account, captured_at) DO UPDATE SET last_seen_at = $9""",
        [(platform, account, *run.values()) for run in runs],
    )
    return collapse


def _is_collapse(before: int | None, after: int | None) -> bool:
    """Small accounts really do halve."""
    return before is not None and after is not None and before >= 100 and after * 2 < before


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
