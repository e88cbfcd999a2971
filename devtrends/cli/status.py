"""`devtrends status`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

import click

from devtrends.cli.app import export_options, require_config, with_connection
from devtrends.cli.output import Export, print_table, say
from devtrends.clock import Clock
from devtrends.config.settings import MB
from devtrends.store.alarms import SourceAlarm
from devtrends.store.budgets import SourceSpend
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.problems import Problem, own_problem
from devtrends.store.queries.status import (
    BudgetLevel,
    Overview,
    SourceHealth,
    overview,
    source_health,
)
from devtrends.wording import ago, amount

_BIGGEST_SPENDERS = 8


@click.command(
    epilog="""\b
Examples:
  devtrends status --problems
  devtrends status --spending --days 30
"""
)
@click.option("--problems", is_flag=True, help="Only sources that fail, alarm or are dormant.")
@click.option("--spending", is_flag=True, help="Only what was spent, by day and source.")
@click.option(
    "--days", type=click.IntRange(1, 400), default=2, show_default=True, help="Days of spending."
)
@export_options
def status(problems: bool, spending: bool, days: int, export: Export | None) -> None:
    """Health of each source; then alarms, budgets and what spent them, backlog and disk."""
    config, now = require_config(), Clock().now()

    async def read(conn: Connection) -> tuple[list[SourceHealth], Overview]:
        sources = await source_health(conn, config, now, days=days)
        return sources, await overview(conn, config, now, days=days)

    sources, whole = with_connection(config, read)
    shown = [s for s in sources if s.problem or s.error or not problems]
    if export and spending:
        export.print(whole.spending, SourceSpend)
    elif export:
        export.print(shown, SourceHealth)
    elif spending:
        rows = ([row.day, row.budget, row.source, f"{row.tokens:g}"] for row in whole.spending)
        print_table(("Day", "Budget", "~Source", ">Tokens"), rows)
    else:
        _print_sources(shown, now)
        outcomes = Counter(s.outcome or "not polled yet" for s in sources if s.active)
        say(", ".join(f"{n} {outcome}" for outcome, n in outcomes.most_common()) or "No sources.")
        _print_problems(shown, whole.alarms, now)
        _print_alarms(whole.alarms, now)
        _print_budgets(whole.budgets, whole.spending)
        _print_machine(whole)


def _print_sources(sources: Sequence[SourceHealth], now: datetime) -> None:
    if sources:
        print_table(
            ("~Source", "Outcome", ">Polled", ">Next", ">Last item", "~Note"),
            (
                (
                    s.name,
                    s.outcome or "-",
                    ago(s.polled_at, now),
                    ago(max(s.next_due_at, now), now) if s.next_due_at else "off",
                    ago(s.last_item_at, now) if s.last_item_at else "-",
                    _note(s),
                )
                for s in sources
            ),
        )
        say()


def _note(source: SourceHealth) -> str | None:
    if source.problem:
        return source.problem.message
    return source.error or (source.moved_to and f"moved to {source.moved_to}")


def _print_problems(
    sources: Sequence[SourceHealth], alarms: Sequence[SourceAlarm], now: datetime
) -> None:
    def tell(name: str, problem: Problem, *facts: str) -> None:
        since = f" since {problem.since:%Y-%m-%d %H:%M} UTC" if problem.since else ""
        say(f"\n{name}: {problem.kind}{since}: {problem.message}")
        for line in (*facts, problem.advice, f"$ {problem.command}"):
            say(f"  {line}")

    for alarm in alarms:
        if alarm.source is None:
            tell("devtrends", own_problem(alarm))
    for s in sources:
        if s.problem:
            tell(s.name, s.problem, f"{s.address or '-'}, last item: {ago(s.last_item_at, now)}")


def _print_alarms(alarms: Sequence[SourceAlarm], now: datetime) -> None:
    if alarms:
        say()
        print_table(
            ("Alarm", "~Source", ">Raised", "~Message"),
            ((a.kind, a.source, ago(a.opened_at, now), a.message) for a in alarms),
        )


def _print_budgets(budgets: Sequence[BudgetLevel], spending: Sequence[SourceSpend]) -> None:
    say()
    print_table(
        ("Budget", ">Left", ">Of", ">Refill a day"),
        ((b.name, amount(b.tokens), amount(b.burst), amount(b.per_day)) for b in budgets),
    )
    by_day = defaultdict(list)
    for row in spending:
        by_day[row.day, row.budget].append(row)
    if by_day:
        say()
        print_table(
            ("Day", "Budget", ">Spent", "~By"),
            (
                (day, budget, amount(sum(row.tokens for row in rows)), _spenders(rows))
                for (day, budget), rows in by_day.items()
            ),
        )


def _spenders(rows: Sequence[SourceSpend]) -> str:
    named = ", ".join(f"{row.source} {amount(row.tokens)}" for row in rows[:_BIGGEST_SPENDERS])
    others = len(rows) - _BIGGEST_SPENDERS
    return f"{named}, and {others} more (--spending)" if others > 0 else named


def _print_machine(whole: Overview) -> None:
    free = "" if whole.free_bytes is None else f"; {whole.free_bytes / MB:,.0f} MB free"
    say()
    say(
        f"Backlog: {whole.waiting_payloads} payloads, {whole.waiting_pages} pages, "
        f"{whole.waiting_entries} entries to classify, {whole.waiting_alerts} notices"
    )
    if upgrade := whole.rederivation:
        say(f"Upgrade: {upgrade.done:,} of {upgrade.total:,} entries derived again, newest first")
    if whole.set_aside_count:
        say(f"Set aside: {whole.set_aside_count}; `devtrends retry` tries them again")
        for item in whole.set_aside:
            say(f"  {item.name}: {item.error}")
    say(
        f"Disk: {whole.database_bytes / MB:,.0f} MB, of which payloads "
        f"{whole.payload_bytes / MB:,.0f} MB{free}"
    )
    say(f"Daemon: {'running' if whole.is_running else 'not running'}")
