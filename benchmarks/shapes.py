"""What the worst shapes of document cost, at two sizes: `python -m benchmarks.shapes [WORD]`.

Exits 1 if a large one takes over 1.5 CPU seconds a megabyte, or if ten times the size takes over
twenty times as long. Small documents are timed for comparison: a limit may refuse only the large.
"""

import argparse
import sys
import time

from tests.text.shapes import SHAPES, read

SMALL, LARGE = 200_000, 2_000_000  # bytes
MOST_SECONDS, MOST_GROWTH = 1.5, 20
NOISE = 0.01  # seconds


def cost(shape, size):
    body = shape.build(size)
    start = time.process_time()
    outcome = read(shape.kind, body)
    return time.process_time() - start, len(body), outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only shapes with this in their name")
    word, failed = parser.parse_args().word, 0
    print(f"{'':42}{'ms at 0.2 MB':>13}{'at 2 MB':>9}{'s per MB':>10}  the large one")
    for shape in SHAPES:
        if word in (name := f"{shape.kind}: {shape.name}"):
            cost(shape, 2_000)  # loads what is imported late
            (small, _, _), (large, size, outcome) = cost(shape, SMALL), cost(shape, LARGE)
            rate = large / size * 1e6
            is_bad = rate > MOST_SECONDS or large > MOST_GROWTH * (small + NOISE)
            failed += is_bad
            figures = f"{small * 1000:13.0f}{large * 1000:9.0f}{rate:10.2f}"
            print(f"{name:42}{figures}  {'TOO SLOW; ' * is_bad}{outcome[:60]}", flush=True)
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
