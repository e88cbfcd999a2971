"""A year of synthetic data, and how fast it reads.

    python -m benchmarks.year --dsn postgresql:///year

An empty database is filled first; a filled one is only timed. Other benchmarks can use `fill`,
`word` and `percentiles`. Entries and mentions are written directly and then pass through the real
classify stage, with topics taken from tags. No payloads or fingerprints are made.
"""

import argparse
import asyncio
import math
import random
import statistics
import time
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from pathlib import Path

from devtrends.analysis.topics import Classifier
from devtrends.config.settings import Config, WatchSettings
from devtrends.notices.digest import Assignment, read_digest
from devtrends.pipeline.stories.rebuild import rebuild_stories
from devtrends.pipeline.worker import Worker
from devtrends.store.postgres.database import Connection, Database
from devtrends.store.postgres.migrate import migrate
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.notices import latest_matches
from devtrends.store.queries.whole_story import whole_story

VOCABULARY = 200_000
SOURCES = 120
BUSY = 8  # the first sources are aggregators: most of the volume, and scores
PRIVATE = 3  # the last are newsletters
BATCH = 1_000
COMMON = """use code data new time work system build file function type run test server user web
    language release program performance python rust linux api memory open source design database
    security go javascript compiler cloud model network git postgres kubernetes C++ Node.js C# .NET
    """.split()  # noqa: SIM905
STOP = ["the", "of", "and", "to", "a", "in", "is", "for", "that", "with"]
SYLLABLES = [c + v for c in "bdfgklmnprtvz" for v in "aiou"]


def word(rank: int) -> str:
    """The vocabulary's words, commonest first."""
    if rank < len(COMMON):
        return COMMON[rank]
    made = ""
    while rank:
        rank, digit = divmod(rank, len(SYLLABLES))
        made += SYLLABLES[digit]
    return made + "x"


class TagClassifier(Classifier):
    """The real one would find no topic in made-up words."""

    def classify(self, title, url="", text="", tags=()):
        return {tag: [f"tagged {tag}"] for tag in tags}


class Writer:
    """Makes rows of `entries` and `mentions`: 25% of entries repeat, 7% are copies."""

    def __init__(self, count: int, words: int, end: datetime) -> None:
        self.random = random.Random(2026)
        self.count, self.words, self.end = count, words, end
        self.topics = sorted(Classifier().topics)
        self.random.shuffle(self.topics)
        self.topic_weights = list(accumulate(1 / (n + 3) for n in range(len(self.topics))))
        shares = (30 / (n + 1) if n < BUSY else 15 / n for n in range(SOURCES))
        self.source_weights = list(accumulate(shares))
        # Drawing every word would take longer than indexing it, so texts are cut from this pool.
        weights = list(accumulate(1 / (rank + 5) for rank in range(VOCABULARY)))
        vocabulary = [word(rank) for rank in range(VOCABULARY)]
        self.pool = self.random.choices(vocabulary, cum_weights=weights, k=4_000_000)
        self.pool[::3] = self.random.choices(STOP, k=len(self.pool[::3]))

    def phrase(self, length: int) -> str:
        step = self.random.choice((1, 2, 4, 5, 7, 8, 10, 11))
        start = self.random.randrange(len(self.pool) - length * step)
        return " ".join(self.pool[start : start + length * step : step])

    def batch(self, ids: range) -> tuple[list[tuple], list[tuple]]:
        entries, mentions = [], []
        for id_ in ids:
            seen = self.end - timedelta(days=365) * (1 - id_ / self.count)
            dated = seen - timedelta(minutes=self.random.expovariate(1 / 30))
            if entries and self.random.random() < 0.07:
                original = self.random.choice(entries[-100:])
                title, text, story = original[3], f"{self.phrase(12)}\n\n{original[9]}", original[6]
            else:
                title, text, story = self.phrase(self.random.randint(4, 12)), self.text(), id_
            url = f"https://{word(int(self.random.paretovariate(0.3)) % 9000 + 50)}.example/{id_}"
            status = "complete" if text else "failed"
            key = id_.to_bytes(16)
            entries.append((id_, key, url, title, seen, dated, story, story != id_, status, text))
            mentions += self.mentions(id_, url, title, seen, dated)
        return entries, mentions

    def text(self) -> str:
        if self.random.random() < 0.1:
            return ""
        length = min(int(self.words * self.random.lognormvariate(-0.32, 0.8)) + 1, 20_000)
        return ".\n\n".join(self.phrase(min(80, length - n)) for n in range(0, length, 80)) + "."

    def mentions(self, entry: int, url: str, title: str, seen: datetime, dated: datetime):
        count = (
            1 if self.random.random() < 0.75 else 1 + min(int(self.random.paretovariate(1.5)), 9)
        )
        tags = self.random.choices(self.topics, cum_weights=self.topic_weights, k=entry % 2 + 1)
        for source in set(
            self.random.choices(range(SOURCES), cum_weights=self.source_weights, k=count)
        ):
            score = comments = discussion = None
            if source < BUSY:
                score = int(self.random.lognormvariate(1 + source / 3, 1.3))
                comments, discussion = score // 3, f"https://site-{source}.example/item/{entry}"
            yield (
                source + 1,
                entry,
                url,
                title,
                dated,
                seen,
                seen,
                tags,
                score,
                comments,
                discussion,
            )


async def fill(db: Database, count: int, words: int, end: datetime) -> None:
    writer, worker, classifier = Writer(count, words, end), Worker(), TagClassifier()
    entry_columns = """id url_hash url title first_seen_at dated_at story_id is_duplicate
        extraction_status page_text"""
    mention_columns = """source_id entry_id url title published_at first_seen_at updated_at tags
        score comments discussion_url"""
    async with db.connect() as conn:
        await conn.execute(
            """INSERT INTO sources (name, type, site, is_private)
               SELECT 'source-' || n, 'feed', 'site-' || n || '.example', n >= $2
               FROM generate_series(0, $1 - 1) n""",
            SOURCES,
            SOURCES - PRIVATE,
        )
        for first in range(1, count + 1, BATCH):
            entries, mentions = writer.batch(range(first, min(first + BATCH, count + 1)))
            async with conn.transaction():
                copy = conn.copy_records_to_table
                await copy("entries", records=entries, columns=entry_columns.split())
                await copy("mentions", records=mentions, columns=mention_columns.split())
                await rebuild_stories(conn, worker, classifier, {entry[6] for entry in entries})
            if first % (50 * BATCH) == 1:
                await conn.execute("ANALYZE")
                print(f"filled {first + len(entries) - 1:,} of {count:,}", flush=True)
        await conn.execute("SELECT setval(pg_get_serial_sequence('entries', 'id'), $1)", count)
        await conn.execute(  # 6% of the stories, in events of two and of six
            """INSERT INTO story_events SELECT id, id / 40, id, 'made up' FROM stories
               WHERE id % 40 < CASE WHEN id / 40 % 10 = 0 THEN 6 ELSE 2 END"""
        )
        await conn.execute("VACUUM ANALYZE")
    worker.close()


async def percentiles(
    conn: Connection, calls: Iterable[Callable[[], Awaitable[object]]]
) -> tuple[float, float, float]:
    """In milliseconds: the median and p95 of wall time, and p95 of CPU time here and in `conn`.

    Other work on the machine inflates the first two. The last is nan unless the server is local.
    """
    server = Path(f"/proc/{conn.get_server_pid()}/schedstat")

    def cpu_time() -> float:
        theirs = int(server.read_text().split()[0]) / 1e9 if server.exists() else math.nan
        return time.process_time() + theirs

    wall, cpu = [], []
    for call in calls:
        started, used = time.perf_counter(), cpu_time()
        await call()
        wall.append((time.perf_counter() - started) * 1000)
        cpu.append((cpu_time() - used) * 1000)
    p95 = (statistics.quantiles(times, n=20, method="inclusive")[-1] for times in (wall, cpu))
    return statistics.median(wall), *p95


def cases(conn: Connection, now: datetime, runs: int) -> dict[str, list]:
    pick = random.Random(7)
    topics = sorted(Classifier().topics)

    def common() -> str:
        return word(pick.randrange(20))

    def middling() -> str:
        return word(pick.randrange(100, 3_000))

    def source() -> str:
        return f"source-{pick.randrange(SOURCES - PRIVATE)}"

    def top(**wanted):
        return partial(listing.top, conn, Filter(**wanted), now)

    def events(days=None, **wanted):
        wanted = Filter(since=days and now - timedelta(days), **wanted)
        return partial(listing.top, conn, wanted, now, by_event=True, best=bool(days), limit=30)

    def search(text: str, **wanted):
        return partial(listing.search, conn, Filter(search=text, **wanted), now)

    def feed(**wanted):
        return partial(listing.newest, conn, Filter(**wanted))

    def digest(days: int):
        return partial(read_digest, conn, Config(), Assignment(since=now - timedelta(days)), now)

    def new_watch(text: str):
        return partial(latest_matches, conn, WatchSettings(query=text, to=()), Filter(), 5_000)

    makers = {
        "top": top,
        "top, public": lambda: top(public=True),
        "top, since 1 to 365 days": lambda: top(since=now - timedelta(pick.randint(1, 365))),
        "top, one topic": lambda: top(topic=pick.choice(topics)),
        "top, one source": lambda: top(source=source()),
        "top, 2 to 5 sources": lambda: top(min_sources=pick.randint(2, 5)),
        "top by event": events,
        "top by event, best of a day": lambda: events(1),
        "top by event, best of a week": lambda: events(7),
        "top by event, best of a month": lambda: events(30),
        "top by event, best of a year": lambda: events(365),
        "top by event, a topic's month": lambda: events(30, topic=pick.choice(topics)),
        "top by event, a source's month": lambda: events(30, source=source()),
        "top by event, a common word's month": lambda: events(30, search=common()),
        "top by event, a topic's year": lambda: events(365, topic=pick.choice(topics)),
        "search, one of the 20 commonest words": lambda: search(common()),
        "search, two of them": lambda: search(f"{common()} {common()}"),
        "search, two as a phrase": lambda: search(f'"{common()} {common()}"'),
        "search, three as a phrase": lambda: search(f'"{common()} {common()} {common()}"'),
        "search, one without another": lambda: search(
            f"{word(pick.randrange(10))} -{word(pick.randint(10, 40))}"
        ),
        "search, common word and topic": lambda: search(common(), topic=pick.choice(topics)),
        "search, common word and source": lambda: search(common(), source=source()),
        "search, middling word": lambda: search(middling()),
        "search, common and middling": lambda: search(f"{common()} {middling()}"),
        "search, rare word": lambda: search(word(pick.randrange(20_000, VOCABULARY))),
        "search, absent word": lambda: search(f"absent{pick.randrange(1000)}"),
        "feed, topic and 2 sources": lambda: feed(topic=pick.choice(topics), min_sources=2),
        "feed, common word": lambda: feed(search=common()),
        "digest of a day": lambda: digest(1),
        "digest of a week": lambda: digest(7),
        "new watch, common phrase": lambda: new_watch(f'"{common()} {common()}"'),
        "new watch, middling words": lambda: new_watch(f"{middling()} OR title:{middling()}"),
        "show": lambda: partial(whole_story, conn, pick.randint(1, 1000), now),
    }
    return {name: [make() for _ in range(runs)] for name, make in makers.items()}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsn", required=True, help="an empty database, or one filled before")
    parser.add_argument("--entries", type=int, default=600_000)
    parser.add_argument("--words", type=int, default=160, help="of the average text")
    parser.add_argument("--runs", type=int, default=20, help="of each case; 0 only fills")
    parser.add_argument("--only", default="", help="time the cases whose names hold this")
    args = parser.parse_args()
    async with Database(args.dsn) as db:
        await migrate(db)
        async with db.connect() as conn:
            if not await conn.fetchval("SELECT count(*) FROM sources"):
                await fill(db, args.entries, args.words, datetime.now(UTC))
            count, now, size = await conn.fetchrow(
                """SELECT count(*), max(first_seen_at), pg_database_size(current_database())
                   FROM entries"""
            )
            print(f"{count:,} entries, {size / 1e9:.2f} GB\n{'':40}median ms   p95 ms  p95 CPU")
            for name, calls in cases(conn, now, args.runs).items():
                if len(calls) > 1 and args.only in name:
                    median, p95, cpu = await percentiles(conn, calls)
                    print(f"{name:40}{median:9.0f}{p95:9.0f}{cpu:9.0f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
