"""Finding the items of index pages without selectors: `python -m benchmarks.indexes`."""

import argparse
import json
import lzma
import time
from pathlib import Path
from statistics import mean

from devtrends.model import Failure, Payload
from devtrends.text.index import read_index
from tests import articles

CORPUS = articles.CORPUS.with_name("indexes")


def score_pages(corpus: Path) -> tuple[dict[bool, list[float]], float]:
    """Each page's F1, by whether its host is set aside; and the CPU seconds for a megabyte."""
    f1 = articles.read_scorer(corpus).f1
    scores: dict[bool, list[float]] = {False: [], True: []}
    seconds = size = 0.0
    with lzma.open(corpus / "pages.jsonl.xz", "rt", encoding="utf-8") as lines:
        for page in map(json.loads, lines):
            body = page["html"].encode(errors="replace")
            start = time.process_time()
            try:
                found = read_index(Payload(body, page["url"], "text/html; charset=utf-8")).mentions
            except Failure:
                found = ()
            seconds, size = seconds + time.process_time() - start, size + len(body)
            score = f1(page["posts"], page["optional"], [mention.url for mention in found])
            scores[articles.is_set_aside(page["url"])].append(score)
    return scores, seconds / size * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=CORPUS)
    scores, cost = score_pages(parser.parse_args().corpus)
    for name, group in (("developed on", scores[False]), ("set aside", scores[True])):
        good = sum(score >= 0.9 for score in group)
        print(f"{name}: mean F1 {mean(group):.3f}; {good} of {len(group)} pages at 0.9 or more")
    print(f"{cost:.2f} CPU seconds a megabyte")


if __name__ == "__main__":
    main()
