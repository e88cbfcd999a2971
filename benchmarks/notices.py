"""Is everything told once through kills and failing channels, and what do watches cost?

    python -m benchmarks.notices month [--days 30] [--kills 100] [--seed 0]
    python -m benchmarks.notices cost [--watches 200] [--feeds 120]

`month` runs the real daemon on a clock that jumps six hours a round. What is due follows from what
was published, not from the database. It exits 1 if anything is lost or repeated. Linux only.
"""

import argparse
import asyncio
import random
import statistics
import sys
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import tomlkit

from benchmarks.harness import bench
from benchmarks.ingest import COLD, NEW, Daemon
from benchmarks.ledger import AUDIT, REFUSALS, Ledger
from tests.process import Process, until
from tests.simweb import Answer, Server, World, prose, spawn

SITES, ROUND = ("a", "b", "c"), timedelta(hours=6)
ZONE = ZoneInfo("Europe/London")
START = datetime(2027, 3, 15, 3, tzinfo=UTC)  # the clocks go forward on the 28th
WATCHES = {
    "word": {"query": "kestrel"},
    "sources": {"query": "osprey", "min_sources": 2},
    "points": {"query": "osprey OR kestrel", "min_points": 100},
}
CHANNELS = ("steady", "flaky", "chat")
FIELDS = {name: name for name in ("id", "url", "title", "published_at", "score")}
UNFINISHED = """
    SELECT EXISTS (SELECT FROM sources WHERE next_due_at <= $1)
        OR EXISTS (SELECT FROM fetches WHERE outcome IS NULL) OR EXISTS (SELECT FROM stale_entries)
        OR EXISTS (SELECT FROM ungrouped_stories) OR EXISTS (SELECT FROM unwatched_entries)
        OR EXISTS (SELECT FROM outbox WHERE channel = 'steady')
        OR NOT EXISTS (SELECT FROM digests WHERE slot_at > $1 - interval '25 hours')
           AND EXISTS (SELECT FROM senders WHERE since < $1 - interval '25 hours')"""


@dataclass
class Article:
    url: str
    title: str
    subject: str  # articles about one piece of news share it
    posts: dict = field(default_factory=dict)  # by site

    def watches(self):
        points = max(post["score"] for post in self.posts.values())
        is_kestrel, is_osprey = "Kestrel" in self.title, "Osprey" in self.title
        tests = (is_kestrel, is_osprey and len(self.posts) > 1, is_kestrel or is_osprey)
        return [
            w
            for w, ok in zip(WATCHES, tests, strict=True)
            if ok and (w != "points" or points >= 100)
        ]


class Month:
    def __init__(self, web, place, daemon, seed):
        self.web, self.place, self.daemon, self.rng = web, place, daemon, random.Random(seed)
        self.articles, self.accepted = [], defaultdict(list)
        self.down, self.refusals, self.kills = set(), 0, Counter()
        self.kills_on_receipt = False

    def configure(self):
        web, to = self.web, list(CHANNELS)
        hooks = {name: web.serve(f"/{name}", self._receiver(name)) for name in CHANNELS}
        source = {"type": "json", "fields": FIELDS, "interval": "1h"}
        config = {
            "database": {"dsn": self.place.dsn},
            "schedule": {"tick": "0.1s"},
            "fetch": {"host_delay": "0s", "timeout": "1s"},
            "extract": {"pages": "never"},
            "web": {"listen": False},
            "retention": {"entries": "5d"},
            "alerts": {"to": "steady"},
            "channels": hooks | {"chat": {"type": "discord", "url": hooks["chat"]}},
            "watches": {name: watch | {"to": to} for name, watch in WATCHES.items()},
            "digests": {"daily": {"at": "01:30", "timezone": ZONE.key, "to": to}},
            "sources": {
                site: source | {"url": web.serve("/", self._listing(site), host=host)}
                for host, site in enumerate(SITES, start=1)
            },
        }
        self.daemon.config.write_text(tomlkit.dumps(config))

    def _listing(self, site):
        return lambda _: [a.posts[site] for a in self.articles[-150:] if site in a.posts]

    def _receiver(self, name):
        async def receive(request):
            body = await request.json()
            if name in self.down:
                self.refusals += 1
                return self.rng.choice(REFUSALS)
            self.accepted[name].append(body)
            if self.kills_on_receipt:  # the one moment at which a second delivery is unavoidable
                self.kills_on_receipt = False
                self.kill("on receipt")
            return Answer(status=204)

        return receive

    def publish(self):
        """New articles, some on an earlier one's subject; and cross-posts and points for others."""
        rng, recent = self.rng, self.articles[-30:]
        for article in rng.sample(recent, min(len(recent), 8)):
            post = self._post(article, rng.choice(SITES))
            post["score"] += rng.randrange(80)
        for _ in range(8):
            subject = f"{prose.invent_name(rng)} {prose.invent_name(rng)} {rng.randrange(99)}.1"
            subject = rng.choice(recent).subject if recent and rng.random() < 0.3 else subject
            words = (rng.choice(("Kestrel", "Osprey", "")), prose.invent_name(rng))
            number = len(self.articles)
            title = f"{subject} released for {' '.join(words).strip()}"
            self.articles.append(Article(f"https://site{number}.test/{number}", title, subject))
            self._post(self.articles[-1], rng.choice(SITES))

    def _post(self, article, site):
        posted = (self.daemon.now() - timedelta(minutes=1)).isoformat()
        post = {"id": article.url, "url": article.url, "title": article.title, "score": 5}
        return article.posts.setdefault(site, post | {"published_at": posted})

    def kill(self, how):
        self.daemon.kill()
        self.daemon.start()
        self.kills[how] += 1

    async def is_settled(self):
        assert self.daemon.is_alive, self.daemon.lines()[-3:]
        return not await self.place.conn.fetchval(UNFINISHED, self.daemon.now())

    async def run(self, days, kills):
        self.configure()
        self.daemon.jump(seconds=(START - self.daemon.now()).total_seconds())
        self.daemon.start()
        await self.daemon.logged("polled", len(SITES))
        await self.place.conn.execute(AUDIT)
        rounds, cost = days * 4, 0.1
        for number in range(rounds):
            self.down ^= {name for name in CHANNELS[1:] if self.rng.random() < 0.2}
            self.daemon.jump(seconds=ROUND.total_seconds())
            self.publish()
            await self.place.conn.execute("UPDATE sources SET next_due_at = 'epoch'")
            if self.kills.total() < kills * (number + 1) / rounds - 0.01:
                if self.rng.random() < 0.2:
                    self.kills_on_receipt = True
                else:
                    await self._kill_amid_work(self.rng.uniform(0, cost))
            await until(self.is_settled, every=0.05)
            # A poll that was under way may have read the listing as it was before.
            await self.place.conn.execute("UPDATE sources SET next_due_at = 'epoch'")
            await until(self.is_settled, every=0.05)
        self.down, self.kills_on_receipt = set(), False
        while self.kills.total() < kills:
            await self._kill_amid_work(self.rng.uniform(0, cost))
        await until(self._is_outbox_empty, every=0.5)

    async def _kill_amid_work(self, cpu_seconds):
        limit = self.daemon.cpu_seconds() + cpu_seconds
        await until(lambda: self.daemon.cpu_seconds() >= limit, every=0.001)
        self.kill("at a random moment")

    async def _is_outbox_empty(self):
        self.daemon.jump(minutes=20)
        return not await self.place.conn.fetchval("SELECT count(*) FROM outbox")

    async def faults(self):
        ledger = await Ledger.read(self.place.conn.fetch, "flaky")
        due = {(watch, article.url) for article in self.articles for watch in article.watches()}
        chat, leads = str(self.accepted["chat"]), ledger.leads
        urls = Counter(url for n in ledger.notices for url in {s["url"] for s in n["stories"]})
        subjects = {article.url: article.subject for article in self.articles}
        received = [self.accepted[name] for name in CHANNELS[:2]]
        print(
            f"{len(self.articles)} articles, {len(due)} due matches; {ledger.summary(received)}; "
            f"kills: {dict(self.kills)}; {self.refusals} refused deliveries; "
            f"{len(leads) - len({subjects[lead['url']] for lead in leads})} events that grouping "
            "had kept apart shared a subject"
        )
        return ledger.faults(due, received) | {
            "not in the chat": [url for url, n in urls.items() if chat.count(f"<{url}>") < n],
            "crashes": [line for line in self.daemon.lines() if "exception" in line],
        }


async def month(args):
    async with Server(keep_log=False) as web, bench() as place:
        with Process(place.folder / "config.toml", place.folder / "log") as daemon:
            trial = Month(web, place, daemon, args.seed)
            await trial.run(args.days, args.kills)
            found = await trial.faults()
    for name, cases in found.items():
        print(f"{name}: {len(cases)}", *list(cases)[:3])
    return int(any(found.values()))


class Watching(Daemon):
    """The ingest benchmark's daemon. Its watches take every form, and a few of them match."""

    def __init__(self, count, also=""):
        self.count, self._also = count, also

    async def start(self, stack, web):
        await super().start(stack, web)
        await self.place.until("SELECT count(*) = $1 FROM senders", self.count)

    def tables(self, web):
        rng, watches = random.Random(0), {}
        for number in range(self.count):
            topic, (techs, things) = rng.choice(list(prose.TOPICS.items()))
            one, other = prose.invent_name(rng), prose.invent_name(rng)
            forms = (
                {"query": f"{one} OR {other}"},
                {"query": f'title:"{rng.choice(things)}" "{rng.choice(techs)}" -tutorial'},
                {"query": f"site:{one}.com OR title:{other}"},
                {"query": f"topic:{topic}", "min_sources": 2},
                {"query": f'"{rng.choice(things)}"', "min_points": 100},
            )
            form = forms[number % len(forms)]
            watches[f"w{number}"] = form | {
                "query": f"({form['query']}) {self._also}",
                "to": "hook",
            }
        return {"channels": {"hook": web.call(Server.webhook, "/matches")}, "watches": watches}


async def cost(args):
    seconds = defaultdict(list)
    for _ in range(args.repeats):
        with spawn(World.benchmark, args.feeds) as web:
            async with AsyncExitStack() as stack:
                daemons = [Watching(0), Watching(args.watches, "nowhere"), Watching(args.watches)]
                for daemon in daemons:
                    await daemon.start(stack, web)
                for name in (COLD, NEW, NEW, NEW):
                    for number, daemon in enumerate(daemons):
                        with daemon.place.measure() as spent:
                            await daemon.poll()
                        seconds[name, number].append(spent.cpu)
                    web.publish_each()
                told = await daemons[2].place.conn.fetchval("SELECT count(*) FROM told")
    print(f"{args.feeds} feeds; {told} matches told. Median CPU seconds, with PostgreSQL's:")
    for name in (COLD, NEW):
        without, quiet, telling = (statistics.median(seconds[name, n]) for n in range(3))
        print(
            f"{name}: {without:.3f}; with watches that match nothing {quiet / without - 1:+.1%}, "
            f"and with those that tell {telling / without - 1:+.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=("month", "cost"))
    defaults = {"days": 30, "kills": 100, "seed": 0, "watches": 200, "feeds": 120, "repeats": 5}
    for option, default in defaults.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    arguments = parser.parse_args()
    sys.exit(asyncio.run({"month": month, "cost": cost}[arguments.part](arguments)))
