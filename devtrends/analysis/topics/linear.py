"""The learned part: a linear score for each topic, and the file that holds its weights.

The file is a line of credit, a line of topics, and a line for each feature: its name, a tab and
its weights, a byte each, moved clear of tab and newline. A row of odd length has every topic's
weight in order; one of even length has pairs of a topic and its weight.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights.bin")
BIAS = "*"  # the feature that every story has
STEP = 0.015
_FIRST, _ZERO = 32, 128
_BUCKETS = 8192
_DENSE = 14  # weights, from which a full row is about as small and far quicker to add


def pack(credit: str, topics: Sequence[str], weights: Mapping[str, Mapping[int, float]]) -> bytes:
    lines = [credit.encode(), " ".join(topics).encode()]
    for feature, row in sorted(weights.items()):
        steps = {k: min(max(round(w / STEP) + _ZERO, _FIRST), 255) for k, w in row.items()}
        if len(row) >= _DENSE:
            data = bytes(steps.get(k, _ZERO) for k in range(len(topics) | 1))
        else:
            data = bytes(byte for k, step in steps.items() for byte in (k + _FIRST, step))
        lines.append(feature.encode() + b"\t" + data)
    return b"\n".join(lines)


class Model:
    def __init__(self, packed: bytes) -> None:
        _, topics, body = packed.split(b"\n", 2)
        self.topics = topics.decode().split()
        # The lines stay as they are, a few to a bucket: a dict of them would take 4 MB more.
        self._buckets = [b"\n"] * _BUCKETS
        for line in BytesIO(body + b"\n"):
            self._buckets[hash(line.partition(b"\t")[0]) % _BUCKETS] += line
        self._biases = self._sum([BIAS])

    def scores(self, features: Iterable[str], scale: float) -> dict[str, float]:
        sums = zip(self.topics, self._biases, self._sum(features), strict=True)
        return {topic: bias + scale * weight for topic, bias, weight in sums}

    def support(self, topic: str, features: Collection[str]) -> dict[str, float]:
        """The weight of each feature that speaks for `topic`."""
        place, found = self.topics.index(topic), {}
        for feature, row in zip(features, self._rows(features), strict=True):
            at = place if len(row) % 2 else 2 * row[::2].find(place + _FIRST) + 1
            if at >= 0 and row[at] > _ZERO:
                found[feature] = (row[at] - _ZERO) * STEP
        return found

    def _rows(self, features: Iterable[str]) -> list[bytes]:
        """Each one's weights, which are none if it is unknown."""
        buckets = self._buckets
        return [
            buckets[hash(name) % _BUCKETS].partition(b"\n%b\t" % name)[2].partition(b"\n")[0]
            for name in map(str.encode, features)
        ]

    def _sum(self, features: Iterable[str]) -> list[float]:
        rows = list(filter(None, self._rows(features)))
        full, width = b"".join([row for row in rows if len(row) % 2]), len(self.topics) | 1
        zero = _ZERO * len(full) // width
        totals = [sum(full[k::width]) - zero for k in range(len(self.topics))]
        pairs = iter(b"".join([row for row in rows if not len(row) % 2]))
        for topic, steps in zip(pairs, pairs, strict=True):
            totals[topic - _FIRST] += steps - _ZERO
        return [total * STEP for total in totals]
