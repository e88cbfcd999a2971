"""Addresses on this site. A number links to the list of exactly the stories that it counts."""

import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from devtrends.store.queries.filters import Filter


def url(path: str, **query: object) -> str:
    """Empty values are left out, and a list repeats its key."""
    pairs = {
        key: _exactly(value) if isinstance(value, datetime) else value
        for key, value in query.items()
        if value
    }
    return f"{path}?{urlencode(pairs, doseq=True, safe=':,')}".removesuffix("?")


def counted_url(since: datetime, until: datetime, **filters: object) -> str:
    return url("/", **filters, since=since, until=until, order="newest")


def field_query(field: str, name: str) -> str:
    name = name.replace('"', " ")
    return f"{field}:{name}" if re.fullmatch(r"[\w+#.-]+", name) else f'{field}:"{name}"'


def history_query(wanted: Filter) -> str:
    """What of a filter the search language can say, as one query."""
    fields = {
        "title": [wanted.term] if wanted.term else [],
        "topic": wanted.topics,
        "source": wanted.source.split(",") if wanted.source else [],
    }
    parts = [wanted.search] if wanted.search else []
    for field, names in fields.items():
        parts += [" OR ".join(field_query(field, name.strip()) for name in names)] * bool(names)
    return " ".join(f"({part})" if parts[1:] and " OR " in part.upper() else part for part in parts)


def _exactly(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().removesuffix("+00:00") + "Z"
