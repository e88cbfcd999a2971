"""How fast fields, mutes, history and watches are, on the database that `benchmarks.year` filled.

python -m benchmarks.queries --dsn postgresql:///year
"""

import argparse
import asyncio
import random
from datetime import datetime, timedelta
from functools import partial

from benchmarks.year import percentiles, word
from devtrends.analysis.search.query import parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.analysis.topics import Classifier
from devtrends.analysis.trends.periods import PeriodLength
from devtrends.store.postgres.database import Connection, Database
from devtrends.store.postgres.migrate import migrate
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.history import count_history
from devtrends.store.queries.matching import match_many


def cases(conn: Connection, now: datetime, latest: list[int]) -> dict:
    pick, topics = random.Random(7), sorted(Classifier().topics)

    def common() -> str:
        return word(pick.randrange(20))

    def middling() -> str:
        return word(pick.randrange(100, 3_000))

    def topic() -> str:
        return f"topic:{pick.choice(topics)}"

    def site() -> str:
        return f"site:{word(pick.randrange(51, 400))}.example"

    def mutes() -> Rules:
        texts = (site(), site(), middling(), f"title:{middling()}", f"{topic()} {middling()}")
        return Rules({text: parse_query(text) for text in texts})

    def history(*queries: str, **wanted):
        year = Filter(since=now - timedelta(days=365), **wanted)
        return partial(count_history, conn, queries, year, PeriodLength.WEEK, now)

    def search(text: str, **wanted):
        return partial(listing.search, conn, Filter(search=text, **wanted), now)

    def watches():
        kinds = (lambda: f"{middling()} OR {middling()}", lambda: f"{topic()} title:{middling()}")
        queries = {str(n): parse_query(pick.choice([*kinds, site, middling])()) for n in range(200)}
        return partial(match_many, conn, queries, latest, Rules())

    return {
        "history, two topics and a title": lambda: history(topic(), topic(), f"title:{middling()}"),
        "history, the same, public, 5 mutes": lambda: history(
            topic(), topic(), f"title:{middling()}", public=True, rules=mutes()
        ),
        "history, three middling words": lambda: history(middling(), middling(), middling()),
        "history, three common words": lambda: history(common(), common(), common()),
        "history, site, OR, exclusion": lambda: history(
            site(), f"{topic()} OR {middling()}", f"{topic()} -{middling()}"
        ),
        "search, topic": lambda: search(topic()),
        "search, site": lambda: search(site()),
        "search, middling title": lambda: search(f"title:{middling()}"),
        "search, common title": lambda: search(f"title:{common()}"),
        "search, absent title or site": lambda: search("title:absent OR site:absent.example"),
        "search, word or topic": lambda: search(f"{middling()} OR {topic()}"),
        "search, common word and site": lambda: search(f"{common()} {site()}"),
        "search, without a common word": lambda: search(f"-{common()}"),
        "search, common word": lambda: search(common()),
        "search, common word, 5 mutes": lambda: search(common(), rules=mutes()),
        "top": lambda: partial(listing.top, conn, Filter(), now),
        "top, 5 mutes": lambda: partial(listing.top, conn, Filter(rules=mutes()), now),
        "top, middling title": lambda: partial(
            listing.top, conn, Filter(search=f"title:{middling()}"), now
        ),
        "newest, 5 mutes": lambda: partial(listing.newest, conn, Filter(rules=mutes())),
        f"200 watches, {len(latest)} stories": watches,
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsn", required=True)
    parser.add_argument("--runs", type=int, default=10, help="of each case")
    parser.add_argument("--only", default="", help="time the cases whose names hold this")
    args = parser.parse_args()
    async with Database(args.dsn) as db, db.connect() as conn:
        await migrate(db)
        rows = await conn.fetch("SELECT id, dated_at FROM stories ORDER BY 2 DESC LIMIT 1000")
        print(f"{'':40}median ms   p95 ms  p95 CPU")
        for name, make in cases(conn, rows[0]["dated_at"], [row["id"] for row in rows]).items():
            if args.only in name:
                median, p95, cpu = await percentiles(conn, [make() for _ in range(args.runs)])
                print(f"{name:40}{median:9.0f}{p95:9.0f}{cpu:9.0f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
