"""A simulated month: are ten incidents told from everyday noise, and does memory stay flat?

One pipeline runs throughout, on real PostgreSQL and a loopback server, under a clock that is moved
by hand. Feeds are busy, weekday-only, weekly, bursty or dormant, and some empty at weekends.
`tests/month.py` lists the kinds of noise and the incidents.

Exits 1 if an incident is missed, more than one alarm is false, or memory grows.
"""

import argparse
import asyncio
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from devtrends.store.postgres.cluster import private_cluster
from devtrends.store.postgres.database import Database
from tests.month import MOST_GROWTH, simulate


async def run(args, seed):
    with tempfile.TemporaryDirectory() as folder:
        async with (
            private_cluster(Path(folder, "state")) as cluster,
            Database(f"{cluster.dsn}&synchronous_commit=off") as db,
        ):
            interval = timedelta(minutes=args.minutes)
            month = await simulate(
                db, Path(folder), seed=seed, sources=args.sources, interval=interval
            )
    print(f"seed {seed}: {month.polls} polls; noise: {dict(month.noise.most_common())}")
    for name, hours in month.delays.items():
        print(f"  {name}: " + ("MISSED" if hours is None else f"alarm after {hours:.1f} h"))
    print(f"  {len(month.false_alarms)} false alarms", *month.false_alarms, sep="\n    ")
    print(f"  {len(month.still_open)} alarms open at the end")
    alive = [name for name in month.dormant if not name.startswith("dormant")]
    print(f"  {len(month.dormant)} feeds count as dormant, {len(alive)} of them wrongly", *alive)
    for day, (blocks, peak) in month.memory.items():
        print(f"  day {day}: {blocks} blocks, peak RSS {peak:.1f} MiB", flush=True)
    is_told = None not in month.delays.values() and len(month.false_alarms) <= 1
    return is_told and month.growth <= MOST_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    parser.add_argument("--sources", type=int, default=120)
    parser.add_argument("--minutes", type=int, default=30, help="between two polls of a source")
    args = parser.parse_args()
    results = [asyncio.run(run(args, seed)) for seed in args.seed]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
