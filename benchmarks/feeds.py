"""How right and how fast the feed reader is: `python -m benchmarks.feeds`."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import feedparser

from devtrends.model import Payload
from devtrends.text.feed import read_feed
from tests.text.feed.labels import labelled_values


def cpu_ms(work: Callable[[], object], rounds: int = 3) -> float:
    """The best of a few rounds, since a shared machine only ever adds time."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) * 1000


def simulated_feed(items: int, flaw: str = "") -> bytes:
    """Items of 3 KB of HTML each, with `flaw` among the fields of every one."""
    text = "<p>" + "Words about <a href='/a'>a release</a> and what it changes, at length. " * 42
    item = (
        "<item><title>Release {0}</title><link>https://blog.example/{0}</link><guid>{0}</guid>"
        "<pubDate>Fri, 15 Mar 2024 14:30:00 GMT</pubDate><category>news</category>{1}"
        "<description><![CDATA[{2}]]></description></item>"
    )
    body = "".join(item.format(number, flaw, text) for number in range(items))
    return f'<rss version="2.0"><channel><title>Blog</title>{body}</channel></rss>'.encode()


def report_accuracy(bodies: dict[str, bytes], labels: dict[str, Any]) -> None:
    right: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for file, body in bodies.items():
        for name, expected, found in labelled_values(body, labels[file]):
            total[name] += 1
            right[name] += expected == found
            if expected != found:
                print(f"  {file}: {name}: expected {expected!r}, found {found!r}")
    print(f"{len(bodies)} feeds:", ", ".join(f"{n} {right[n]}/{total[n]}" for n in total))


def report_speed(name: str, bodies: list[bytes], *, with_peer: bool) -> None:
    megabytes = sum(map(len, bodies)) / 1e6
    ours = cpu_ms(lambda: [read_feed(Payload(body)) for body in bodies])
    line = f"{name:<38}{megabytes:6.2f} MB {ours:8.1f} ms {ours / megabytes:6.1f} ms/MB"
    if with_peer:
        parse = partial(feedparser.parse, sanitize_html=False, resolve_relative_uris=False)
        theirs = cpu_ms(lambda: [parse(BytesIO(body)) for body in bodies], rounds=1)
        line += f"   feedparser {theirs / megabytes:.0f} ms/MB"
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus/feeds"))
    corpus = parser.parse_args().corpus
    labels = json.loads((corpus / "expected.json").read_bytes())
    bodies = {file: (corpus / file).read_bytes() for file in labels}
    report_accuracy(bodies, labels)

    is_json = {file: label.get("format") == "jsonfeed" for file, label in labels.items()}
    report_speed("real XML feeds", [bodies[f] for f in bodies if not is_json[f]], with_peer=True)
    report_speed("real JSON feeds", [bodies[f] for f in bodies if is_json[f]], with_peer=False)
    report_speed("25 items", [simulated_feed(25)], with_peer=True)
    report_speed("10,000 items", [simulated_feed(10_000)], with_peer=False)
    for name, flaw in (
        ("a bare &", "<source>Q&A</source>"),
        ("tangled tags", "<author><b>Jo</author></b>"),
    ):
        report_speed(f"1,000 items, each with {name}", [simulated_feed(1000, flaw)], with_peer=True)


if __name__ == "__main__":
    main()
