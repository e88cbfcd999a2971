"""Runs a program on a PostgreSQL of its own, and counts the CPU time of both."""

import asyncio
import compileall
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import psutil

import devtrends
from devtrends.store.postgres.cluster import private_cluster
from tests.simweb import SimWeb

DEVTRENDS = (sys.executable, "-m", "devtrends")
_PATIENCE = 3600

# An operator with many interests. Between them the watches match about half of the simulated web.
_QUERIES = """rust "borrow checker" | tokio OR cargo | title:django | topic:security | pypi -wheel
    | "query planner" | duckdb OR sqlite | title:kubernetes rollback | io_uring | c++26 | node.js
    | "context window" | topic:hardware firmware | jujutsu | title:quic | site:github.com
    | cockroachdb OR tidb | webassembly OR wasm"""
EDITOR = {
    "watches": {
        **{f"watch-{n}": {"query": query.strip()} for n, query in enumerate(_QUERIES.split("|"))},
        "widely-carried": {"min_sources": 3},
        "linux-events": {"query": "topic:linux", "by_event": True},
    },
    "mute": {
        "medium": "site:medium.com",
        "coins": "bitcoin OR nft OR blockchain",
        "tips": "title:tip",
        "hiring": '"we are hiring"',
        "games": "topic:games -rust",
    },
}


@dataclass
class Cost:
    program: float = 0
    database: float = 0
    wall: float = 0

    @property
    def cpu(self):
        return self.program + self.database

    def __str__(self):
        return f"{self.cpu:.2f} ({self.program:.2f} + {self.database:.2f})"


class Bench:
    """A folder, a database, and a connection whose own cost is not counted."""

    def __init__(self, folder, dsn, conn):
        self.folder, self.dsn, self.conn = folder, dsn, conn
        self._observer = conn.get_server_pid()
        self._server = psutil.Process(self._observer).parent()
        self._program = None

    def peak_rss(self):
        """Of the running program, in MB."""
        status = Path(f"/proc/{self._program.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    @contextmanager
    def running(self, *command, env=None, stderr=None):
        with (self.folder / "log").open("a") as log:
            self._program = program = psutil.Popen(
                command, env=os.environ | (env or {}), stdout=log, stderr=stderr or log
            )
        try:
            yield program
        finally:
            with suppress(psutil.NoSuchProcess):
                program.terminate()
                if psutil.wait_procs([program], timeout=60)[1]:
                    program.kill()
            program.wait()
            self._program = None

    def reload(self):
        self._program.send_signal(signal.SIGHUP)

    def run(self, *command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    @contextmanager
    def measure(self):
        cost, before, began = Cost(), self._cpu(), time.monotonic()
        yield cost
        cost.wall = time.monotonic() - began
        cost.program, cost.database = (
            now - then for now, then in zip(self._cpu(), before, strict=True)
        )

    async def until(self, query, *arguments):
        deadline = time.monotonic() + _PATIENCE
        while True:
            with suppress(asyncpg.UndefinedTableError):
                if await self.conn.fetchval(query, *arguments):
                    return
            if time.monotonic() > deadline or (self._program and self._program.poll() is not None):
                raise RuntimeError((self.folder / "log").read_text()[-2000:])
            await asyncio.sleep(0.05)

    def _cpu(self):
        program = sum(os.times()[2:4]) + (_seconds(self._program) if self._program else 0)
        while True:
            try:
                ended = sum(self._server.cpu_times()[2:4])
                live = [p for p in self._server.children() if p.pid != self._observer]
                database = ended + sum(map(_seconds, [self._server, *live]))
                if ended == sum(self._server.cpu_times()[2:4]):
                    return program, database
            except (psutil.NoSuchProcess, OSError):
                pass  # a session ended as we looked; its time has moved to its parent


def _seconds(process):
    """From the scheduler's own count, which is far finer than clock ticks."""
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@asynccontextmanager
async def bench(dsn=None):
    """On a new private cluster, unless given the DSN of a database on this machine."""
    with tempfile.TemporaryDirectory() as name:
        async with AsyncExitStack() as stack:
            folder = Path(name)
            if dsn is None:
                dsn = (await stack.enter_async_context(private_cluster(folder / "state"))).dsn
            conn = await asyncpg.connect(dsn)
            stack.push_async_callback(conn.close)
            yield Bench(folder, dsn, conn)


def configure(place, web, /, **tables):
    """Write a configuration for this simulated web, and return the command that reads it."""
    compileall.compile_dir(Path(devtrends.__file__).parent, quiet=1)  # as an installer would
    path = place.folder / "config.toml"
    path.write_text(web.config(database={"dsn": place.dsn}, **tables))
    return (*DEVTRENDS, "--config", str(path))


def editing(web):
    """The tables that turn on 20 watches and five mutes. Events are always on."""
    watches = {name: watch | {"to": "hook"} for name, watch in EDITOR["watches"].items()}
    return EDITOR | {"watches": watches, "channels": {"hook": web.call(SimWeb.webhook)}}


# Every source has been polled since $1, and all that came of it is read, joined, grouped and told.
SETTLED = """SELECT count(*) > 0 AND bool_and(coalesce(polled_at >= $1, false))
                    AND NOT EXISTS (SELECT FROM stale_entries)
                    AND NOT EXISTS (SELECT FROM ungrouped_stories)
                    AND (NOT EXISTS (SELECT FROM senders WHERE kind = 'watch')
                         OR NOT EXISTS (SELECT FROM unwatched_entries)
                            AND NOT EXISTS (SELECT FROM outbox))
             FROM sources WHERE is_active"""
