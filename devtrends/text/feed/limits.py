"""What a feed may cost. Each limit is far above what real feeds need."""

import sys

from devtrends.model import Failure, Outcome

MAX_ITEMS = 25_000
MAX_DEPTH = 200
MAX_PARTS = 2_000_000  # elements and attributes, or JSON values, in a whole feed
MAX_ITEM_PARTS = 200_000  # the same in one item, or outside all items: these are held at once
MAX_MENDED = 4_000_000  # tags and entities in a malformed feed
# Bytes of one string. Python gives every character as many as its widest needs: 4 for an emoji.
MAX_STRING = 40_000_000


class OverLimit(Failure):
    def __init__(self, limit: int, what: str) -> None:
        super().__init__(Outcome.FAILED, f"the reply is past the limit of {limit:,} {what}")


def as_text(data: bytes) -> str:
    """UTF-8 that could not be read as it is, and whose repair makes several copies of it."""
    text = data.decode()
    if sys.getsizeof(text) > MAX_STRING:
        raise OverLimit(MAX_STRING, "bytes in memory for a malformed feed")
    return text
