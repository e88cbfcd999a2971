"""Whether a backlog of pages, or a crowd of hosts that hang, holds up anybody else.

    python -m benchmarks.fairness [--pages 5000] [--hosts 1000]

The real daemon runs against loopback addresses. It is stopped, and the run fails, if it passes
300 MB or a scenario's time limit. The exit status is 1 if any wait was too long.
"""

import argparse
import asyncio
import resource
import socket
import sys
import time
from contextlib import ExitStack, asynccontextmanager
from itertools import pairwise

import tomlkit

from benchmarks.harness import DEVTRENDS, bench
from tests.samples import page, post, rss
from tests.simweb import Server, faults

TICK, INTERVAL, TIMEOUT = 1, 2, 5  # seconds
MEMORY_CAP, TIME_CAP = 300, 90  # MB, and seconds a scenario
TRIALS, WATCHED = 5, 4 * TIMEOUT
HEALTHY, BACKLOG = 0, 1  # hosts

# What the database knows of the hanging sources when the daemon starts.
PASTS = {
    "new": "polled_at = NULL, failures = 0",
    "failing": "polled_at = now(), failures = 1, outcome = 'transient'",
    "healthy until now": "polled_at = now(), failures = 0, outcome = 'ok'",
}


@asynccontextmanager
async def daemon(place, sources):
    """The daemon on these sources, with the usual pace and pool, under both caps."""
    config = {
        "database": {"dsn": place.dsn},
        "schedule": {"tick": f"{TICK}s"},
        "fetch": {"timeout": f"{TIMEOUT}s", "allow_private": ["127.0.0.0/8"]},
        "budgets": {"default": {"rate": "1000000/min"}},
        "web": {"listen": False},
        "sources": sources,
    }
    (path := place.folder / "config.toml").write_text(tomlkit.dumps(config))

    async def watch_memory():
        while place.peak_rss() < MEMORY_CAP:
            await asyncio.sleep(0.1)
        raise MemoryError(f"the daemon passed {MEMORY_CAP} MB")

    with place.running(*DEVTRENDS, "--config", str(path), "run"):
        async with asyncio.timeout(TIME_CAP), asyncio.TaskGroup() as group:
            watcher = group.create_task(watch_memory())
            yield
            watcher.cancel()


async def asked(web, url, times=1):
    """When it was requested for that time."""
    while len(seen := web.seen(url)) < times:
        await asyncio.sleep(0.02)
    return seen[times - 1].at


async def behind_a_backlog(count, reply):
    """The longest time from a feed's reply with a fresh item to the request for its page."""
    async with bench() as place, Server() as web:
        old = [post(n, link=web.serve(f"/{n}", reply, host=BACKLOG)) for n in range(count)]
        feed = web.serve("/feed", rss(), host=HEALTHY)
        sources = {
            "archive": web.serve("/feed", rss(*old), host=BACKLOG),
            "healthy": {"url": feed, "interval": f"{INTERVAL}s"},
        }
        waits = []
        async with daemon(place, sources):
            await place.until("SELECT count(*) >= $1 FROM entries", count)
            for trial in range(TRIALS):
                host = BACKLOG + 1 + trial
                link = web.serve("/fresh", page(trial), host=host)
                polls = len(web.seen(feed))
                web.serve(feed, rss(post(f"fresh {trial}", link=link)))
                published = await asked(web, feed, polls + 1)
                # The page follows its robots.txt by `host_delay`, whatever else goes on.
                waits.append(await asked(web, web.url("/robots.txt", host)) - published)
                await asked(web, link)
            return max(waits), place.peak_rss()


async def behind_hanging_hosts(count, past):
    """The most by which a healthy feed's poll was later than its interval."""
    with ExitStack() as sockets:
        # The kernel completes each connection, and nobody ever reads from it.
        addresses = [
            sockets.enter_context(
                socket.create_server((f"127.1.{n // 250}.{n % 250 + 1}", 0))
            ).getsockname()
            for n in range(count)
        ]
        sources = {f"hangs-{n}": "http://{}:{}/".format(*at) for n, at in enumerate(addresses)}
        async with bench() as place, Server() as web:
            feed = web.serve("/feed", rss(post(1)))
            sources["healthy"] = {"url": feed, "interval": f"{INTERVAL}s", "pages": "never"}
            async with daemon(place, sources):  # only to make the sources' rows
                await place.until("SELECT count(*) > $1 FROM sources", count)
            await place.conn.execute(f"UPDATE sources SET {PASTS[past]} WHERE name <> 'healthy'")
            web.log.clear()
            async with daemon(place, sources):
                await asked(web, feed)
                await asyncio.sleep(WATCHED)
                times = [*(seen.at for seen in web.seen(feed)), time.monotonic()]
                return max(b - a for a, b in pairwise(times)) - INTERVAL, place.peak_rss()


async def main(args):
    scenarios = [
        *(
            (f"{args.pages} pages, {name}", 2 * TICK, behind_a_backlog, args.pages, reply)
            for name, reply in (("answering", page(0)), ("hanging", faults.hang))
        ),
        *(
            (f"{args.hosts} hanging hosts, {past}", TIMEOUT, behind_hanging_hosts, args.hosts, past)
            for past in PASTS
        ),
    ]
    print(f"{'Behind':40} {'wait, s':>8} {'allowed':>8} {'peak MB':>8}")
    is_fair = True
    for name, allowed, scenario, *arguments in scenarios:
        wait, peak = await scenario(*arguments)
        print(f"{name:40} {wait:8.2f} {allowed:8} {peak:8.0f}", flush=True)
        is_fair &= wait < allowed
    return is_fair


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--hosts", type=int, default=1000)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else 1)
