"""The operator's view: each source's health, the budgets, the backlog and the disk."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from devtrends.config.settings import Config
from devtrends.store import set_aside
from devtrends.store.alarms import Alarm, SourceAlarm, list_alarms
from devtrends.store.budgets import SourceSpend, Spend, load_levels, spending_since
from devtrends.store.postgres.database import Connection, data_folder, is_daemon_running
from devtrends.store.queries.problems import Problem, find_problem
from devtrends.store.queries.values import recast
from devtrends.store.rederivation import Progress, progress
from devtrends.store.set_aside import SetAside


@dataclass(frozen=True, kw_only=True)
class SourceHealth:
    """The defaults are those of a source that was never polled."""

    name: str
    type: str | None = None
    address: str | None = None
    outcome: str | None = None
    error: str | None = None
    failures: int = 0
    polled_at: datetime | None = None
    succeeded_at: datetime | None = None
    next_due_at: datetime | None  # None if it is switched off
    moved_to: str | None = None
    last_item_at: datetime | None = None
    problem: Problem | None
    active: bool
    budget: str | None
    alarms: list[Alarm]
    spending: list[Spend]


@dataclass(frozen=True)
class BudgetLevel:
    name: str
    tokens: float
    burst: float
    per_day: float


@dataclass(frozen=True)
class Overview:
    is_running: bool
    alarms: list[SourceAlarm]
    budgets: list[BudgetLevel]
    spending: list[SourceSpend]
    free_bytes: int | None
    database_bytes: int
    payload_bytes: int
    waiting_payloads: int
    waiting_pages: int
    waiting_entries: int
    waiting_alerts: int
    set_aside_count: int
    set_aside: list[SetAside]  # the first few
    rederivation: Progress | None


async def source_health(
    conn: Connection,
    config: Config,
    now: datetime,
    *,
    days: int = 7,
    names: list[str] | None = None,
) -> list[SourceHealth]:
    """These sources, or every configured one, with open alarms and `days` days of spending."""
    names = list(config.sources) if names is None else names
    rows = await conn.fetch(
        """SELECT name, type, address, outcome, error, failures, polled_at, succeeded_at,
                  CASE WHEN is_active THEN greatest(next_due_at, not_before, affordable_at)
                      END AS next_due_at,
                  f.moved_to, dormant_at,
                  CASE WHEN outcome = 'deferred' THEN nullif(next_due_at, 'epoch')
                       ELSE coalesce(failing_since, error_since) END AS failing_since,
                  -- Undated items, or no poll since an upgrade.
                  coalesce(last_item_at, (
                      SELECT max(least(first_seen_at, CASE WHEN published_at > '1991-01-01Z'
                                                           THEN published_at END))
                      FROM (SELECT first_seen_at, published_at FROM mentions WHERE source_id = s.id
                            ORDER BY first_seen_at DESC, published_at DESC NULLS LAST LIMIT 20) m
                  )) AS last_item_at
           FROM sources s LEFT JOIN (
               SELECT source_id, moved_to FROM fetches
               WHERE is_current AND source_id IS NOT NULL AND part = '' AND outcome = 'ok'
           ) f ON f.source_id = s.id
           WHERE s.name IN (SELECT unnest($1::text[]))""",
        names,
    )
    stored = {row["name"]: dict(row) for row in rows}
    alarms, spending = defaultdict(list), defaultdict(list)
    for alarm in await list_alarms(conn):
        alarms[alarm.source].append(recast(alarm, Alarm))
    for spend in await spending_since(conn, (now - timedelta(days=days - 1)).date(), names):
        spending[spend.source].append(recast(spend, Spend))

    def health(name: str) -> SourceHealth:
        source, row = config.sources[name], stored.get(name, {"name": name})
        due = row.pop("next_due_at", None)
        problem = find_problem(
            name,
            outcome=row.get("outcome"),
            error=row.get("error"),
            failing_since=row.pop("failing_since", None),
            alarms=alarms[name],
            last_item_at=row.get("last_item_at"),
            dormant_at=row.pop("dormant_at", None),
            now=now,
        )
        return SourceHealth(
            **row,
            problem=problem if source.active else None,
            next_due_at=(due if due and due.year > 1970 else now) if source.active else None,
            active=source.active,
            budget=source.budget,
            alarms=alarms[name],
            spending=spending[name],
        )

    return [health(name) for name in names]


async def overview(conn: Connection, config: Config, now: datetime, *, days: int = 7) -> Overview:
    """All that is not one source's. `spending` has `days` days of it, so none for 0."""
    levels = await load_levels(conn)
    budgets = []
    for name, budget in config.budgets.items():
        tokens = levels[name].tokens_at(now, budget) if name in levels else budget.capacity
        per_day = budget.rate.amount * (timedelta(days=1) / budget.rate.period)
        budgets.append(BudgetLevel(name, tokens, budget.capacity, per_day))
    (sizes,) = await conn.fetch(
        """SELECT pg_database_size(current_database()) AS database_bytes,
                  pg_total_relation_size('payloads') AS payload_bytes,
                  (SELECT count(*) FROM fetches WHERE outcome IS NULL) AS waiting_payloads,
                  (SELECT count(*) FROM entries WHERE page_due_at IS NOT NULL) AS waiting_pages,
                  (SELECT count(*) FROM stale_entries) AS waiting_entries,
                  (SELECT count(*) FROM set_aside) AS set_aside_count,
                  (SELECT count(*) FROM outbox) AS waiting_alerts"""
    )
    folder = data_folder(config.database)
    return Overview(
        is_running=await is_daemon_running(conn),
        alarms=await list_alarms(conn),
        budgets=budgets,
        spending=await spending_since(conn, (now - timedelta(days=days - 1)).date()),
        free_bytes=shutil.disk_usage(folder).free if folder else None,
        set_aside=await set_aside.first(conn, 10),
        rederivation=await progress(conn),
        **sizes,
    )
