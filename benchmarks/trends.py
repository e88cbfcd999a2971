"""What rose in 2020, and how fast that is found: `python -m benchmarks.trends`.

It makes a database of its own, in a private cluster or on the server that --dsn names.
"""

import argparse
import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from benchmarks.scratch import scratch
from benchmarks.tagged import CORPUS
from devtrends.analysis.topics import Classifier
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.trends import rising, topic_history
from tests.posts import NAMED, Post, add_posts, index_terms, read_posts

DAY = timedelta(days=1)
YEAR_START = datetime(2020, 1, 1, tzinfo=UTC)
# News of that year, listed from a model's memory. Some of it barely reached these two sites.
OTHERS = {
    "01-18": "actix",
    "04-03": "zoom",
    "04-06": "cobol",
    "05-07": "codespaces",
    "05-14": "deno",
    "06-15": "master",
    "06-23": "apple",
    "06-25": "perl",
    "07-16": "twitter",
    "07-20": "gpt-3",
    "08-12": "mozilla",
    "09-14": "nvidia",
    "09-25": "xp",
    "10-01": "hacktoberfest",
    "11-13": "guido",
    "11-18": "m1",
    "11-27": "php",
    "12-02": "advent",
    "12-03": "docker",
    "12-15": "solarwinds",
}


async def replay(conn: Connection, posts: list[Post], shown: Sequence[str]) -> None:
    by_day = defaultdict(list)
    for post in posts:
        by_day[(post.posted - YEAR_START).days].append(post)
    lists = {}
    for day in sorted(by_day):
        await index_terms(conn, await add_posts(conn, by_day[day]))
        if day % 60 == 5:
            await conn.execute("ANALYZE")
        lists[f"{YEAR_START + day * DAY:%m-%d}"] = await rising(conn, YEAR_START + (day + 1) * DAY)

    def line(day: str) -> str:
        return (
            ", ".join(f"{t['label']} {t['count']}/{t['expected']:.1f}" for t in lists[day]) or "-"
        )

    for name, events in (("named bursts", NAMED), ("other events", OTHERS)):
        hits = 0
        for day, word in events.items():
            hit = any(word in trend.term.split() for trend in lists[day][:3])
            hits += hit
            print(f"  {day} {word:<14}{'yes' if hit else 'no ':<5}{line(day)}")
        print(f"{name} in the top three: {hits} of {len(events)}")
    lengths = sorted(map(len, lists.values()))
    print(f"terms a day: median {lengths[len(lengths) // 2]}, most {lengths[-1]}")
    for day in lists:
        if day.endswith(tuple(shown)):
            print(f"  {day} {line(day)}")


async def speed(conn: Connection, posts: list[Post], days: int) -> None:
    """At 1,650 stories a day, drawn from the corpus, with a burst on the last."""
    classifier, chance = Classifier(), random.Random(1)
    posts = [post._replace(topics=list(classifier.classify(post.title))) for post in posts]
    burst = [post for post in posts if "youtube-dl" in post.title or "CentOS" in post.title]
    server = psutil.Process(await conn.fetchval("SELECT pg_backend_pid()"))

    def cpu() -> float:
        return (time.process_time() + sum(server.cpu_times()[:2])) * 1000

    now, indexing = YEAR_START + days * DAY, 0.0
    for day in range(days):
        drawn = chance.sample(posts, 1650)
        if day == days - 1:
            drawn[: len(burst)] = burst
        start = YEAR_START + day * DAY
        batch = [
            post._replace(story=day * 1650 + n, posted=start + n / 1650 * DAY)
            for n, post in enumerate(drawn)
        ]
        ids = sorted(await add_posts(conn, batch))
        before = cpu()
        for at in range(0, len(ids), 25):
            await index_terms(conn, ids[at : at + 25])
        indexing += cpu() - before
        if day % 60 == 1:
            await conn.execute("ANALYZE")
    await conn.execute("VACUUM ANALYZE")
    size = await conn.fetchval("SELECT pg_total_relation_size('story_terms')")
    print(f"{days * 1650} stories, {size / 1e6:.0f} MB; CPU of program and database:")
    print(f"  index_terms, 25 at a time {indexing / days / 1650:.3f} ms a story")
    reads: dict[str, Any] = {
        "trends": lambda: rising(conn, now),
        "trends --topics": lambda: rising(conn, now, topics=True),
        "trends --window 7d": lambda: rising(conn, now, window=7 * DAY),
        "trends --window 1y": lambda: rising(conn, now, window=365 * DAY),
        "30 days of topics": lambda: topic_history(conn, now, 30),
    }
    for name, read in reads.items():
        before, times = cpu(), []
        for _ in range(8):  # past the sixth run, where PostgreSQL may change to a generic plan
            start_time = time.perf_counter()
            await read()
            times.append((time.perf_counter() - start_time) * 1000)
        print(f"  {name:<26}{(cpu() - before) / 8:.0f} ms (slowest by the clock: {max(times):.0f})")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=CORPUS)
    parser.add_argument("--dsn", help="a server on this machine")
    parser.add_argument("--show", nargs="*", default=["20"], help="days to print: 20, or 11-05")
    parser.add_argument("--apart", action="store_true", help="a story for every submission")
    parser.add_argument("--speed", type=int, nargs="?", const=364, metavar="DAYS")
    args = parser.parse_args()
    posts = read_posts(args.corpus, join=not args.apart)
    async with scratch(args.dsn) as conn:
        await (speed(conn, posts, args.speed) if args.speed else replay(conn, posts, args.show))


if __name__ == "__main__":
    asyncio.run(main())
