"""Seeded cases for the fuzz tests. With `FUZZ_TIMES=100` they try a hundred times as many."""

import os
import random


def cases(count):
    """A generator for each case, seeded with its number, so that a longer run only adds cases."""
    return map(random.Random, range(count * int(os.environ.get("FUZZ_TIMES", "1"))))


def mangled(rng, data, pieces):
    """Text or bytes, with a few spans cut, repeated or replaced by one of the pieces."""
    for _ in range(rng.randrange(6)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice((0, 1, rng.randrange(9), rng.randrange(200)))
        repeated = data[start:end] * rng.choice((0, 2, 40))
        data = data[:start] + (repeated if rng.random() < 0.3 else rng.choice(pieces)) + data[end:]
    return data
