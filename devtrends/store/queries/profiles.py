"""Profiles' snapshots, and how their followers changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from devtrends.store.postgres.database import Connection


@dataclass(frozen=True)
class StoredSnapshot:
    platform: str
    account: str
    username: str
    followers: int | None
    counts: dict[str, int]
    verified: bool | None
    is_suspect: bool
    raw_hash: bytes
    captured_at: datetime
    last_seen_at: datetime


@dataclass(frozen=True)
class Profile(StoredSnapshot):
    daily: list[int | None]
    change_day: int | None
    change_week: int | None
    collapsed_at: datetime | None = None  # of its latest suspect snapshot within `daily`


_FIELDS = """s.platform, s.account, s.username, s.followers, s.counts, s.verified, s.is_suspect,
             s.raw_hash, s.captured_at, s.last_seen_at"""
# An unchanged count is one snapshot, even across an outage. Only its source's polls tell of that.
_WAS_POLLED = """at::date < coalesce(s.first_polled, 'infinity') OR (
    SELECT true FROM poll_counts WHERE day = at::date AND source_id = s.source_id
                                   AND outcome IN ('ok', 'unchanged') LIMIT 1)"""


async def snapshot_history(
    conn: Connection,
    *,
    platform: str | None = None,
    username: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> list[StoredSnapshot]:
    """Every snapshot, oldest first."""
    rows = await conn.fetch(
        f"""SELECT {_FIELDS} FROM snapshots s
            WHERE ($1::text IS NULL OR platform = lower($1))
              AND ($2::text IS NULL OR (platform, account) IN (
                   SELECT platform, account FROM snapshots WHERE lower(username) = lower($2)))
            ORDER BY captured_at, platform, username, account OFFSET $3 LIMIT $4""",
        platform,
        username,
        offset,
        limit,
    )
    return [StoredSnapshot(**row) for row in rows]


async def latest_profiles(
    conn: Connection,
    now: datetime,
    *,
    platform: str | None = None,
    username: str | None = None,
    days: int = 14,
    offset: int = 0,
    limit: int | None = None,
) -> list[Profile]:
    """Each profile's latest snapshot, its change over a day and a week, and `daily` followers.

    A day without a reading is None in `daily`, and gives no change: a gap is not a value.
    """
    rows = await conn.fetch(
        f"""WITH RECURSIVE accounts AS (  -- walks the index instead of reading every snapshot
                (SELECT platform, account FROM snapshots ORDER BY 1, 2 LIMIT 1)
                UNION ALL
                SELECT n.* FROM accounts a, LATERAL (
                    SELECT platform, account FROM snapshots
                    WHERE (platform, account) > (a.platform, a.account) ORDER BY 1, 2 LIMIT 1) n
            ), latest AS (
                SELECT s.*, source_id,
                       (SELECT min(day) FROM poll_counts WHERE source_id = r.source_id)
                           AS first_polled
                FROM accounts a LEFT JOIN LATERAL (
                    SELECT source_id FROM readings
                    WHERE (platform, account) = (a.platform, a.account)
                    ORDER BY captured_at DESC LIMIT 1) r ON true, LATERAL (
                    SELECT * FROM snapshots WHERE (platform, account) = (a.platform, a.account)
                    ORDER BY captured_at DESC LIMIT 1) s
                WHERE ($1::text IS NULL OR s.platform = lower($1))
                  AND ($2::text IS NULL OR lower(s.username) = lower($2))
                ORDER BY s.platform, s.username, s.account OFFSET $5 LIMIT $6)
            SELECT {_FIELDS}, ARRAY(
                SELECT (SELECT CASE WHEN last_seen_at > at - interval '1 day'
                                     AND (captured_at > at - interval '1 day' OR last_seen_at <= at
                                          OR {_WAS_POLLED}) THEN followers END
                        FROM snapshots
                        WHERE (platform, account) = (s.platform, s.account) AND captured_at <= at
                        ORDER BY captured_at DESC LIMIT 1)
                FROM generate_series($3::timestamptz - ($4::int - 1) * interval '1 day', $3,
                                     interval '1 day') AS at) AS daily,
                (SELECT max(captured_at) FROM snapshots
                 WHERE (platform, account) = (s.platform, s.account) AND is_suspect
                   AND captured_at > $3::timestamptz - $4::int * interval '1 day') AS collapsed_at
            FROM latest s ORDER BY s.platform, s.username, s.account""",
        platform,
        username,
        now,
        max(days, 8),
        offset,
        limit,
    )
    return [
        Profile(**row, change_day=_change(row["daily"], 1), change_week=_change(row["daily"], 7))
        for row in rows
    ]


def _change(daily: Sequence[int | None], days: int) -> int | None:
    before, after = daily[-1 - days], daily[-1]
    return None if before is None or after is None else after - before
