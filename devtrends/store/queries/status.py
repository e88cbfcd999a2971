"""The operator's view: each source's health, the budgets, the backlog and the disk."""

import shutil
from collections import defaultdict
from datetime import datetime, timedelta

from devtrends.config.settings import Config
from devtrends.model import Json
from devtrends.store.alarms import list_alarms
from devtrends.store.budgets import load_levels, spending_since
from devtrends.store.postgres.database import Connection, data_folder, is_daemon_running

_NEVER_POLLED: dict[str, Json] = {
    "type": None,
    "address": None,
    "outcome": None,
    "error": None,
    "failures": 0,
    "polled_at": None,
    "succeeded_at": None,
    "next_due_at": None,
    "moved_to": None,
}


async def source_health(
    conn: Connection,
    config: Config,
    now: datetime,
    *,
    days: int = 7,
    names: list[str] | None = None,
) -> list[dict[str, Json]]:
    """These sources, or every configured one, with open alarms and `days` days of spending."""
    names = list(config.sources) if names is None else names
    rows = await conn.fetch(
        """SELECT name, type, address, outcome, error, failures, polled_at, succeeded_at,
                  CASE WHEN is_active THEN greatest(next_due_at, not_before) END AS next_due_at,
                  f.moved_to
           FROM sources s LEFT JOIN (
               SELECT source_id, moved_to FROM fetches
               WHERE is_current AND source_id IS NOT NULL AND part = '' AND outcome = 'ok'
           ) f ON f.source_id = s.id
           WHERE s.name IN (SELECT unnest($1::text[]))""",
        names,
    )
    stored = {row["name"]: dict(row) for row in rows}
    alarms = _by_source(await list_alarms(conn))
    first_day = (now - timedelta(days=days - 1)).date()
    spending = _by_source(await spending_since(conn, first_day, names))
    health = []
    for name in names:
        source = config.sources[name]
        row: dict[str, Json] = (
            {"name": name} | stored.get(name, _NEVER_POLLED) | {"active": source.active}
        )
        if not source.active:
            row["next_due_at"] = None
        elif row["next_due_at"] is None or row["next_due_at"].year == 1970:
            row["next_due_at"] = now
        row |= {"budget": source.budget, "alarms": alarms[name], "spending": spending[name]}
        health.append(row)
    return health


async def last_outcomes(conn: Connection) -> dict[str, str | None]:
    """By name: little enough to read for thousands of sources."""
    return {
        name: outcome for name, outcome in await conn.fetch("SELECT name, outcome FROM sources")
    }


def _by_source(rows: list[dict[str, Json]]) -> defaultdict[str, list[dict[str, Json]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("source")].append(row)
    return grouped


async def overview(
    conn: Connection, config: Config, now: datetime, *, days: int = 7
) -> dict[str, Json]:
    """All that is not one source's. `spending` has `days` days of it, so none for 0."""
    levels = await load_levels(conn)
    backlog = await conn.fetchrow(
        """SELECT (SELECT count(*) FROM fetches WHERE outcome IS NULL) AS payloads,
                  (SELECT count(*) FROM entries WHERE page_due_at IS NOT NULL) AS pages,
                  (SELECT count(*) FROM stale_entries) AS entries,
                  (SELECT count(*) FROM outbox) AS alerts"""
    )
    disk = await conn.fetchrow(
        """SELECT pg_database_size(current_database()) AS database_bytes,
                  pg_total_relation_size('payloads') AS payload_bytes"""
    )
    assert backlog is not None
    assert disk is not None
    folder = data_folder(config.database)
    return {
        "is_running": await is_daemon_running(conn),
        "alarms": await list_alarms(conn),
        "budgets": [
            {
                "name": name,
                "tokens": levels[name].tokens_at(now, b) if name in levels else b.capacity,
                "burst": b.capacity,
                "per_day": b.rate.amount * (timedelta(days=1) / b.rate.period),
            }
            for name, b in config.budgets.items()
        ],
        "spending": await spending_since(conn, (now - timedelta(days=days - 1)).date()),
        "backlog": dict(backlog),
        "disk": dict(disk) | {"free_bytes": shutil.disk_usage(folder).free if folder else None},
    }
