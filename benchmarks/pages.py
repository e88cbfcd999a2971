"""How fast each page and route answers over HTTP, with a year of data.

    python -m benchmarks.year --dsn postgresql:///year --runs 0
    python -m benchmarks.pages --dsn postgresql:///year

Other work on the machine inflates wall time. CPU time is that of the site, its client and its
database sessions together, so it is about what an idle machine with one core would take.
The last column is p95 wall time for a lone visitor, who never finds the trends remembered.
"""

import argparse
import asyncio
import random
import statistics
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

import aiohttp

from benchmarks.year import word
from devtrends.analysis.topics import Classifier
from devtrends.clock import Clock
from devtrends.config.settings import Address, Config, DatabaseSettings, SourceSettings, WebSettings
from devtrends.store.postgres.database import Connection, Database
from devtrends.vitals import Vitals
from devtrends.web import serve
from devtrends.web.site import RECALL_SECONDS


class Stopped(Clock):
    """The data's last moment, however long ago the database was filled."""

    def __init__(self, moment: datetime) -> None:
        self.moment, self.skipped = moment, 0

    def now(self) -> datetime:
        return self.moment

    def monotonic(self) -> float:
        return super().monotonic() + self.skipped


def cases(entries: int) -> dict[str, Callable[[], str]]:
    pick, topics = random.Random(7), sorted(Classifier().topics)
    fixed = ("/", "/trends", "/trends?window=7d", "/profiles", "/sources", "/feed.atom")
    fixed += ("/api/top", "/api/entries", "/api/trends", "/api/sources", "/healthz")
    fixed += ("/?since=7d", "/?order=newest", "/digest", "/history?q=topic:rust&q=topic:go")
    return {path: lambda path=path: path for path in fixed} | {
        "/?topic=": lambda: f"/?topic={pick.choice(topics)}",
        "/?q= (a common word)": lambda: f"/?q={word(pick.randrange(20))}",
        "/?q= (a rarer one)": lambda: f"/?q={word(pick.randrange(500, 5000))}",
        "/story/ID": lambda: f"/story/{pick.randint(1, entries)}",
        "/feed.json?topic=&min_sources=2": lambda: (
            f"/feed.json?topic={pick.choice(topics)}&min_sources=2"
        ),
    }


async def cpu_times(conn: Connection) -> dict[int, float]:
    """By process. Only a local server's sessions can be counted."""
    pids = await conn.fetch(
        """SELECT a.pid FROM pg_stat_activity a, pg_stat_activity own
           WHERE own.pid = pg_backend_pid() AND a.backend_start > own.backend_start
             AND (a.datname, a.backend_type) = (own.datname, own.backend_type)"""
    )
    files = {pid: Path(f"/proc/{pid}/schedstat") for (pid,) in pids}
    theirs = {pid: int(f.read_text().split()[0]) / 1e9 for pid, f in files.items() if f.exists()}
    return theirs | {0: time.process_time()}


async def measure(
    client: aiohttp.ClientSession, conn: Connection, path: str
) -> tuple[float, float]:
    before, started = await cpu_times(conn), time.perf_counter()
    async with client.get(path, raise_for_status=True) as response:
        await response.read()
    wall, after = time.perf_counter() - started, await cpu_times(conn)
    return wall * 1000, sum(used - before.get(pid, 0) for pid, used in after.items()) * 1000


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsn", required=True, help="a database that benchmarks.year has filled")
    parser.add_argument("--runs", type=int, default=20, help="of each case")
    parser.add_argument("--only", default="", help="time the cases whose names hold this")
    args = parser.parse_args()
    async with Database(args.dsn) as db, db.connect() as conn:
        entries, end = await conn.fetchrow("SELECT max(id), max(first_seen_at) FROM entries")
        names = [name for (name,) in await conn.fetch("SELECT name FROM sources")]
        config = Config(
            database=DatabaseSettings(dsn=args.dsn),
            web=WebSettings(listen=Address("127.0.0.1", 0)),
            sources={name: SourceSettings(name=name) for name in names},
        )
        clock = Stopped(end)
        vitals = Vitals(Clock())
        vitals.expect_tick(86_400)
        async with (
            serve(lambda: config, args.dsn, vitals, clock) as url,
            aiohttp.ClientSession(url) as client,
        ):
            print(f"{entries:,} entries, {len(names):,} sources")
            print(f"{'':36}median ms      p95  p95 CPU     lone")
            for name, make in cases(entries).items():
                if args.only in name:
                    await measure(client, conn, make())
                    lone = []
                    for _ in range(args.runs):
                        clock.skipped += RECALL_SECONDS
                        lone.append((await measure(client, conn, make()))[0])
                    runs = [await measure(client, conn, make()) for _ in range(args.runs)]
                    wall, cpu = zip(*runs, strict=True)
                    figures = (statistics.median(wall), p95(wall), p95(cpu), p95(lone))
                    print(f"{name:36}" + "".join(f"{n:9.0f}" for n in figures), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
