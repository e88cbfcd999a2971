"""Whether the lists hold what each community cared most about, on weeks of real posts.

    python -m benchmarks.ranking
    python -m benchmarks.ranking --weeks 46 --show

Lobsters and r/programming of 2020 are served from loopback with 60 invented blogs, and polled
once a day by the real pipeline. Posts have their final points from the start.
"""

import argparse
import asyncio
import json
import lzma
import random
import statistics
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.scratch import scratch_dsn
from devtrends import logs
from devtrends.cli.lists import print_stories
from devtrends.store.postgres.database import Database
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from tests.rig import Rig
from tests.samples import prose, rss
from tests.simweb import Server
from tests.support import FakeClock

POSTS = Path(__file__).resolve().parents[2] / "shared/corpus/posts/2020.jsonl.xz"
FIELDS = {name: name for name in ("id", "url", "title", "score", "comments")}
FIELDS |= {"published_at": "posted", "discussion_url": "thread"}
DAY = timedelta(days=1)
BLOGS = 60
SUBMITTED = 0.1  # the share of the blogs' posts that a community carries too


def read_posts():
    with lzma.open(POSTS) as lines:
        posts = [json.loads(line) for line in lines]
    for post in posts:
        post["at"] = datetime.fromisoformat(post["posted"])
        post["thread"] = f"https://{post['site']}.example/{post['id']}"
        post["url"] = post["url"].replace("&amp;", "&")
    return posts


def small_community(start, rng):
    """Four posts a day, with a few points each."""
    for n in range(28):
        at = start + 7 * DAY * rng.random()
        yield invented(f"small{n}", at) | {
            "site": "small",
            "id": f"s{n}",
            "thread": f"https://small.example/{n}",
            "score": int(rng.lognormvariate(1.3, 0.8)) + 1,
            "comments": rng.randrange(3),
        }


def invented(name, at):
    title = " ".join(prose(name, 3)[0].split()[:7])
    return {
        "url": f"https://{name}.example/post",
        "title": title,
        "at": at,
        "posted": at.isoformat(),
    }


def blog_posts(start, posts, rng):
    """From one a week to one a day."""
    return [
        [
            rng.choice(posts)
            if rng.random() < SUBMITTED
            else invented(f"blog{blog}-{n}", start + 7 * DAY * rng.random())
            for n in range(rng.choice((1, 1, 2, 3, 7)))
        ]
        for blog in range(BLOGS)
    ]


def serve(web, posts, blogs, now):
    """What there is by `now`, as the table of sources."""
    sources = {}
    for site in {post["site"] for post in posts}:
        own = [post | {"at": None} for post in posts if post["site"] == site and post["at"] <= now]
        url = web.serve(f"/{site}", {"posts": own})
        sources[site] = {"type": "json", "url": url, "items": "posts", "fields": FIELDS}
        sources[site] |= {"shares": True, "optional": ["score", "comments"]}
    for number, blog in enumerate(blogs):
        items = (
            {"title": post["title"], "link": post["url"], "pubDate": post["posted"]}
            for post in blog
            if post["at"] <= now
        )
        sources[f"blog{number}"] = web.serve(f"/blog{number}", rss(*items))
    return sources


def mentions(row):
    return [mention for story in (row, *row.coverage) for mention in story.mentions]


def judge(found, name, rows, posts, biggest, places):
    listed = {m.discussion_url for row in rows[:places] for m in mentions(row)}
    for site in sorted({post["site"] for post in posts}):
        own = sorted((p for p in posts if p["site"] == site), key=lambda p: -(p["score"] or 0))
        label = f"{name}: {site}'s {biggest} biggest in the first {places}"
        found[label] += [post["thread"] in listed for post in own[:biggest]]
    found[f"{name}: rows of the first 30 that only blogs carry"] += [
        all(m.score is None for m in mentions(row)) for row in rows
    ]
    found[f"{name}: rows of the first {places} with only zero-point mentions"] += [
        all(m.score == 0 for m in mentions(row)) for row in rows[:places]
    ]


async def run_week(args, dsn, week, year, found):
    start, rng = datetime(2020, 1, 1, tzinfo=UTC) + 7 * DAY * (week - 1), random.Random(week)
    posts = [post for post in year if start < post["at"] <= start + 7 * DAY]
    blogs = blog_posts(start, posts, rng)
    posts += small_community(start, rng) if args.small else []
    clock = FakeClock(start)
    with tempfile.TemporaryDirectory() as folder:
        async with Database(dsn) as db, db.connect() as conn, Server() as web:
            rig = Rig(db, clock, Path(folder), [])

            async def events(name, **options):
                wanted = Filter(since=start if options else None)
                page = await listing.top(conn, wanted, now, by_event=True, limit=30, **options)
                if args.show:
                    print(f"\n{name}, {now:%Y-%m-%d}")
                    print_stories(page.items[:20], now)
                return page.items

            for day in range(1, 8):
                now = start + day * DAY
                rig.configure(serve(web, posts, blogs, now))
                await rig.poll(seconds=(now - clock.now()).total_seconds())
                if day > 3:  # by then there are older stories to compete with
                    today = [post for post in posts if now - DAY < post["at"] <= now]
                    judge(found, "day", await events("Now"), today, 3, 15)
            judge(found, "week", await events("Best of the week", best=True), posts, 5, 20)


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dsn", help="a server; default: a private cluster")
    parser.add_argument("--weeks", type=int, nargs="*", default=range(4, 53, 4), help="of 2020")
    parser.add_argument("--small", action="store_true", help="add a small, invented community")
    parser.add_argument("--show", action="store_true", help="print the lists")
    args = parser.parse_args()
    logs.configure(hide=str, level="error")
    year, found = read_posts(), defaultdict(list)
    async with scratch_dsn(args.dsn) as server:
        for week in args.weeks:
            async with scratch_dsn(server) as dsn:
                await run_week(args, dsn, week, year, found)
    for label, hits in sorted(found.items()):
        print(f"{label:64}{sum(hits):4} of {len(hits):4}{statistics.mean(hits):8.1%}")


if __name__ == "__main__":
    asyncio.run(main())
