"""Does the daemon end with the same data after kills, restarts, a full disk and bad upstreams?

A simulated web publishes in rounds. The real process, on a PostgreSQL of this run's own, is struck
while it works on them. A second, undisturbed run over the same rounds gives the data to expect.
Linux only. Exits 1 if anything differs.
"""

import argparse
import asyncio
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

from devtrends.config.settings import DatabaseSettings
from devtrends.store.postgres.database import DatabaseAway
from devtrends.store.postgres.migrate import migrate
from devtrends.store.postgres.opening import open_database
from tests.process import Process, until
from tests.simweb import SimWeb, World, faults

ITEMS_A_ROUND = 25
FULL_SECONDS = 2
PLENTY = 1_000_000
PAGE_FAULTS = {"hang": faults.hang, "drip": faults.drip, "reset": faults.reset}
MOUNT = ("mount", "-t", "tmpfs", "-o", "size=200m,mode=700", "devtrends")
CODINGS = ("gzip", "deflate", "br", "zstd")

# Ids and times of arrival depend on the order of events, so they are left out.
CONTENTS = {
    "mentions": """SELECT s.name, m.url, m.title, md5(m.text), published_at, score, comments, e.url
                   FROM mentions m JOIN sources s ON s.id = source_id
                   JOIN entries e ON e.id = entry_id""",
    "entries": """SELECT url, title, dated_at, extraction_status, md5(text), is_from_page
                  FROM entries JOIN entry_texts ON entry_id = id""",
    "stories": """SELECT title, url, dated_at, topics::text,
                         (SELECT string_agg(url, ' ' ORDER BY url) FROM entries
                          WHERE story_id = s.id)
                  FROM stories s""",
    "snapshots": """SELECT platform, account, username, followers, counts::text, is_suspect
                    FROM snapshots""",
}
UNFINISHED = """
    SELECT (SELECT count(*) FROM sources WHERE name <> 'scarce'
            AND (next_due_at <= $1 OR polled_at > $1 + interval '1 hour')) AS polls,
           (SELECT count(*) FROM fetches WHERE outcome IS NULL) AS payloads,
           (SELECT count(*) FROM entries WHERE page_due_at IS NOT NULL) AS pages,
           (SELECT count(*) FROM stale_entries) AS stories,
           (SELECT count(*) FROM sources WHERE name <> 'scarce' AND error IS NOT NULL) AS backoffs
"""
MAKE_DUE = "UPDATE sources SET next_due_at = '1970-01-01Z'"


class Web(SimWeb):
    """Breaks a share of the requests. A page breaks at most once, so that a retry can have it."""

    def begin(self, world, rng, share):
        self.world, self._rng, self.share = world, rng, share
        self.requests, self.broken, self.broken_pages = Counter(), Counter(), set()

    def default(self, url, request):
        path = urlsplit(url).path
        is_page = path in self.world.articles
        budget = "pages" if is_page or path == "/robots.txt" else "default"
        self.requests["scarce" if path == "/scarce" else budget] += 1
        if path == "/scarce":
            return '<rss version="2.0"><channel><title>Scarce</title></channel></rss>'
        if path == "/robots.txt" or path in self.broken_pages or self._rng.random() >= self.share:
            return super().default(url, request)
        # Rightly, a page that is a bomb is skipped for good.
        name = self._rng.choice([*PAGE_FAULTS, *([] if is_page else ["bomb"] * 3)])
        self.broken[name] += 1
        self.broken_pages |= {path} if is_page else set()
        return PAGE_FAULTS.get(name) or faults.bomb(self._rng.choice(CODINGS))


class Trial:
    """One daemon, on one cluster, through the world's rounds."""

    def __init__(self, web, daemon, db, disk, args):
        self.web, self.daemon, self.db, self.disk = web, daemon, db, disk
        self.rng, self.budgets, self._wrong = random.Random(args.seed), budgets(args), []
        self.rounds = 0
        self.struck, self.killed_amid = Counter(), Counter()
        self._looked_at = 0
        self._endings = cycle((signal.SIGQUIT, signal.SIGINT, signal.SIGKILL))
        self._jumps = cycle((-7, 50, -31, 9))  # hours

    async def sql(self, query, *args):
        async def answer():
            with suppress(DatabaseAway):
                async with self.db.connect() as conn:
                    return [await conn.fetch(query, *args)]
            assert self.daemon.is_alive, self.daemon.lines()[-3:]
            return None

        return (await until(answer, every=0.1))[0]

    async def unfinished(self):
        (row,) = await self.sql(UNFINISHED, self.daemon.now())
        return {name for name, count in row.items() if count}

    async def is_settled(self):
        """Whether the round's work is done. Where only a backoff is left, time is moved on."""
        assert self.daemon.is_alive, self.daemon.lines()[-3:]
        if time.monotonic() - self._looked_at < 0.05:
            return False
        left = await self.unfinished()
        self._looked_at = time.monotonic()
        if left == {"backoffs"}:
            await self.sql(f"{MAKE_DUE} WHERE error IS NOT NULL")
        return not left

    async def next_round(self):
        self.rounds += 1
        # Each at its own time: of two copies with one date, the first to arrive is the original.
        for _ in range(ITEMS_A_ROUND):
            self.web.world.publish(at=self.web.world.now + timedelta(minutes=1))
        await self.sql(MAKE_DUE)

    async def follow(self, rounds):
        while self.rounds < rounds:
            await until(self.is_settled)
            await self.next_round()

    async def strike(self, blows):
        """Each blow waits for a random amount of the daemon's CPU time, so it lands amid work."""
        span = 0.2
        for blow in blows:
            while not await self._work_for(self.rng.uniform(0, span)) or not await blow(self):
                span *= 0.9
                await until(self.is_settled)
                await self.next_round()
            span *= 1.04
            self.struck[blow.__name__] += 1

    async def _work_for(self, seconds):
        """False if the round is over first."""
        end = self.daemon.cpu_seconds() + seconds
        while self.daemon.cpu_seconds() < end:
            if await self.is_settled():
                return False
            await asyncio.sleep(0.003)
        return True

    # The blows. Each says whether it counts.

    async def kill(self):
        self.daemon.kill()
        self.daemon.start()
        await self._audit()
        left = await self.unfinished() - {"backoffs"}
        self.killed_amid.update(left)
        return bool(left)

    async def restart_postgresql(self):
        """A fast shutdown, an immediate one, or a crash of the whole server."""
        before = await self.sql(born := "SELECT pg_postmaster_start_time()")
        pid = int((self.disk / "state/postgres/postmaster.pid").read_text().split()[0])
        os.kill(pid, next(self._endings))

        async def is_new():
            return await self.sql(born) != before

        return await until(is_new)

    async def drop_connections(self):
        """One of the daemon's, or all."""
        rows = await self.sql(
            """SELECT pg_terminate_backend(pid) FROM (
                   SELECT pid FROM pg_stat_activity
                   WHERE application_name = 'devtrends' AND pid <> pg_backend_pid()
                   ORDER BY state = 'idle', pid LIMIT $1) victims""",
            self.rng.choice((1, 10)),
        )
        return bool(rows)

    async def fill_disk(self):
        """Until the daemon has run into it, and then for long enough to try again a few times."""
        await until(self._is_connected)
        ballast, seen = self.disk / "ballast", len(self.daemon.lines("database_away"))
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass

        def has_noticed():
            return len(self.daemon.lines("database_away")) > seen

        async def is_decided():
            with suppress(DatabaseAway):
                async with self.db.connect() as conn:
                    if not any((await conn.fetchrow(UNFINISHED, self.daemon.now()))[:4]):
                        return True
            return has_noticed()

        await until(is_decided, every=0.05)
        if has_noticed():
            await asyncio.sleep(FULL_SECONDS)
            if len(said := self.daemon.lines("database_away")[seen:]) > 1:
                self._wrong.append(f"one full disk was reported {len(said)} times")
        ballast.unlink()
        return has_noticed()

    async def jump_clock(self):
        self.daemon.jump(hours=next(self._jumps))
        return True

    def _is_connected(self):
        changes = ("started", "database_away", "database_back")
        events = [line["event"] for line in self.daemon.lines() if line["event"] in changes]
        return events[-1:] not in ([], ["database_away"])

    async def finish(self):
        """Let the hourly retries come, and stop."""
        self.web.share = 0
        await until(self.is_settled)
        failed = """SELECT FROM entries
                    WHERE extraction_status = 'failed' AND extraction_attempts < 3"""
        for _ in range(20):
            if not await self.sql(failed):
                break
            self.daemon.jump(hours=2)
            await until(self.is_settled)
        contents = {
            name: Counter(map(tuple, await self.sql(query))) for name, query in CONTENTS.items()
        }
        assert await self.daemon.stop() == 0, self.daemon.lines()[-3:]
        return contents

    async def _audit(self):
        """Every request that has been seen must be paid for already, in the database."""
        requests = self.web.requests.copy()
        left = dict(await self.sql("SELECT name, tokens FROM budgets"))
        for name, burst in self.budgets.items():
            if not requests[name] <= (paid := burst - left.get(name, burst)) <= burst:
                self._wrong.append(f"budget {name}: {requests[name]} requests, {paid} paid")

    async def complaints(self):
        """What must hold in any run, whatever it is compared with."""
        await self._audit()
        found = [f"logged: {line}" for line in self.daemon.lines() if _is_crash(line)]
        for url, attempts in await self.sql("SELECT url, extraction_attempts FROM entries"):
            if attempts > 1 + (urlsplit(url).path in self.web.broken_pages):
                found.append(f"{url} was charged {attempts} attempts")
        return found + self._wrong


def _is_crash(line):
    return "exception" in line or line["event"] in ("payload_set_aside", "fatal")


@asynccontextmanager
async def open_trial(web, disk, logs, args):
    config = logs.with_suffix(".toml")
    config.write_text(
        web.config(
            database={"directory": str(disk / "state")},
            schedule={"tick": "0.1s", "interval": "90m"},
            fetch={"timeout": f"{args.timeout}s"},
            extract={"pages": "always", "budget": "pages"},
            retention={"min_free": "0 MB"},
            # Neither refills, so every request must show as a token gone.
            budgets={name: {"rate": "0/day", "burst": n} for name, n in budgets(args).items()},
            sources={"scarce": {"url": web.url("/scarce"), "budget": "scarce"}},
        )
    )
    async with open_database(DatabaseSettings(directory=disk / "state")) as db:
        await migrate(db)
        with Process(config, logs) as daemon:
            daemon.start()
            await daemon.logged("started")
            yield Trial(web, daemon, db, disk, args)
    shutil.rmtree(disk / "state")


def budgets(args):
    return {"default": PLENTY, "pages": PLENTY, "scarce": args.kills // 10 + 2}


async def compare(args, folder, disk):
    """Prints what was done, and returns what went wrong."""
    blows = [Trial.kill] * args.kills
    blows += [Trial.restart_postgresql, Trial.drop_connections, Trial.jump_clock] * args.others
    blows += [Trial.fill_disk] * (args.others if os.path.ismount(disk) else 0)
    random.Random(args.seed).shuffle(blows)
    now = datetime.now(UTC) - timedelta(days=30)  # before any time that the clock jumps to
    world = partial(
        World, args.seed, now=now, sites=args.sites, items=30, days=2, bursts=0, page_size=20_000
    )
    async with Web(world(), keep_log=False) as web:
        web.begin(web.world, random.Random(args.seed), share=0.02)
        async with open_trial(web, disk, folder / "struck.log", args) as trial:
            await trial.strike(blows)
            got = await trial.finish()
            wrong = await trial.complaints()
        _report("blows", trial.struck)
        _report("kills amid unfinished", trial.killed_amid)
        _report("broken replies", web.broken)
        _report("requests", web.requests)
        web.begin(world(), random.Random(args.seed), share=0)
        async with open_trial(web, disk, folder / "calm.log", args) as calm:
            await calm.follow(trial.rounds)
            expected = await calm.finish()
            wrong += await calm.complaints()
    _report(f"after {trial.rounds} rounds", {name: rows.total() for name, rows in got.items()})
    if expected["mentions"].total() != web.world.funnel.mentions:
        wrong.append(f"the undisturbed run does not have the {web.world.funnel.mentions} mentions")
    for name in CONTENTS:
        wrong += [f"{name}, missing: {row}" for row in expected[name] - got[name]]
        wrong += [f"{name}, unexpected: {row}" for row in got[name] - expected[name]]
    return wrong


def _report(title, counts):
    print(f"{title}: " + ", ".join(f"{n} {name}" for name, n in sorted(counts.items())), flush=True)


def own_mount_namespace():
    """Start again in one, if this user may. A tmpfs mounted there is nobody else's concern."""
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    unshare = ["unshare", "--mount", "--propagation=private", *as_user]
    trial = [*unshare, *MOUNT, tempfile.gettempdir()]
    if shutil.which("unshare") and not subprocess.run(trial, check=False).returncode:
        os.execvp("unshare", [*unshare, sys.executable, *sys.orig_argv[1:], "--unshared"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--others", type=int, default=8, help="of each other kind of blow")
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--timeout", type=float, default=3, help="fetch.timeout, in seconds")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the daemon's logs")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.unshared:
        own_mount_namespace()
        print("no mount namespace can be made here, so no disk is filled")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        (disk := Path(name, "disk")).mkdir()
        if args.unshared:
            subprocess.run([*MOUNT, disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        wrong = asyncio.run(compare(args, args.logs or Path(name), disk))
    print(*wrong[:30], f"{len(wrong)} faults", sep="\n")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
