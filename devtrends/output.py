"""How values are written for programs, the same in commands, routes, logs and alerts."""

import re
from datetime import UTC, datetime

import orjson

from devtrends.model import Json


def timestamp(moment: datetime) -> str:
    utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return utc.replace(microsecond=0, tzinfo=None).isoformat() + "Z"


def to_json(value: Json) -> bytes:
    """One line of JSON. DEL and the C1 codes are escaped too, since terminals act on them."""
    options = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS
    encoded = orjson.dumps(value, default=_plain, option=options)
    return _UNSAFE.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), encoded)


def _plain(value: object) -> Json:
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, bytes):
        return value.hex()
    return str(value)


_UNSAFE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
