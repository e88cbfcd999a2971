"""How soon the daemon polls again on a year of the first release's data, and how fast it rederives.

    python -m benchmarks.upgrade --dsn postgresql:///copy_of_year

It changes the database, so give it a copy of one that `benchmarks.year` has filled. The daemon
polls 120 feeds, with mutes, twenty watches and a digest. The unit's `MemoryMax` would leave little
page cache, so the database's files are dropped from that cache every second.
"""

import argparse
import asyncio
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import Bench, bench, configure
from benchmarks.year import editor_settings
from tests.simweb import World, spawn
from tests.simweb.web import SimWeb

_IS_MIGRATED = "SELECT value <> '1' FROM meta WHERE key = 'schema_version'"
_HAS_REDERIVED = "SELECT done >= $1 FROM rederivation"
_WARM_UP = 200  # entries
_MILESTONES = {
    "Migrated": [_IS_MIGRATED],
    "First poll": ["SELECT count(polled_at) > 0 FROM sources"],
    "All polled": ["SELECT bool_and(polled_at IS NOT NULL) FROM sources WHERE is_configured"],
    "Rederiving": [_HAS_REDERIVED, _WARM_UP],
}


def keep_uncached(folder: Path) -> None:
    while True:
        for path in folder.iterdir():
            with suppress(FileNotFoundError), path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        time.sleep(1)


async def upgrade(place: Bench, command: tuple[str, ...], sample: int) -> None:
    if await place.conn.fetchval(_IS_MIGRATED):
        raise SystemExit("That database has been migrated already.")
    server = psutil.Process(place.conn.get_server_pid()).parent()
    table = await place.conn.fetchval("SELECT pg_relation_filepath('entries')")
    folder = Path(server.cwd(), table).parent
    threading.Thread(target=keep_uncached, args=[folder], daemon=True).start()
    began = time.monotonic()
    with place.running(*command, "run"):
        for name, question in _MILESTONES.items():
            with place.measure() as cost:
                await place.until(*question)
            print(f"{name} after {time.monotonic() - began:.1f} s; CPU {cost} s more", flush=True)
        with place.measure() as cost:
            await place.until(_HAS_REDERIVED, _WARM_UP + sample)
        print(f"{sample:,} entries rederived in {cost.wall:.1f} s; CPU {cost} s")
        shares = sum(p.memory_full_info().pss for p in (server, *server.children()))
        print(f"Peak RSS of the daemon {place.peak_rss():.0f} MB; PostgreSQL {shares / 1e6:.0f} MB")
        print(*re.findall("^Upgrade.*", place.run(*command, "status"), re.MULTILINE))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsn", required=True, help="a copy of what benchmarks.year filled")
    parser.add_argument("--sample", type=int, default=2_000, help="entries to rederive")
    args = parser.parse_args()
    with spawn(World.benchmark, 120, entries=2) as web:
        async with bench(args.dsn) as place:
            command = configure(
                place,
                web,
                extract={"pages": "never"},
                # Or the first thing to do would be to prune half a year's payloads.
                retention={"payloads": "400d", "pages": "400d"},
                **editor_settings(web.call(SimWeb.webhook)),
            )
            await upgrade(place, command, args.sample)


if __name__ == "__main__":
    asyncio.run(main())
