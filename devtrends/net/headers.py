"""What a reply's headers ask of us: when to come back, and where the next page is."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from urllib.parse import urljoin

from devtrends.text.dates import from_epoch, parse_date

MAX_FRESH = timedelta(days=1)
MAX_WAIT = timedelta(days=7)  # one absurd header must not silence a source for good

_RATE_PREFIXES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-")
_EPOCH = 1e9  # a reset beyond this is a time, not a number of seconds
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_MAX_AGE = re.compile(r'(?:^|[\s,;])max-age\s{0,9}=\s{0,9}"?([0-9]+)')
_REMAINING = re.compile(r"\b(?:r|remaining)=([0-9]+)")
_RESET = re.compile(r"\b(?:t|reset)=([0-9]+)")
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*+)')
_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*)"|([^\s;,]*))')


def retry_at(headers: Mapping[str, str], now: datetime, status: int = 200) -> datetime | None:
    """The later of Retry-After and the reset of an exhausted rate limit, if in the future."""
    fields = _fields(headers)
    values = [fields.get("retry-after", "")]
    # A 429 need not add that nothing remains.
    unstated = "0" if status == 429 and "retry-after" not in fields else ""
    for prefix in _RATE_PREFIXES:
        if _is_exhausted(fields.get(f"{prefix}remaining", unstated)):
            values.append(fields.get(f"{prefix}reset-after") or fields.get(f"{prefix}reset", ""))
    # The IETF drafts: `limit=9, remaining=0, reset=5`, then `"name";r=0;t=5, "other";...`.
    for policy in re.split(r',(?=\s?")', fields.get("ratelimit", "")):
        remaining, reset = _REMAINING.search(policy), _RESET.search(policy)
        if remaining and reset and _is_exhausted(remaining[1]):
            values.append(reset[1])
    wait = max(_wait(value, fields, now) for value in values)
    return now + timedelta(seconds=min(wait, MAX_WAIT.total_seconds())) if wait > 0 else None


def asks_to_wait(headers: Mapping[str, str]) -> bool:
    """Whether a refusal with these headers is throttling, whatever its words."""
    return "retry-after" in _fields(headers) or is_quota_spent(headers)


def is_quota_spent(headers: Mapping[str, str]) -> bool:
    fields = _fields(headers)
    remaining = [fields.get(f"{prefix}remaining", "") for prefix in _RATE_PREFIXES]
    return any(map(_is_exhausted, remaining + _REMAINING.findall(fields.get("ratelimit", ""))))


def announces_challenge(headers: Mapping[str, str]) -> bool:
    """As the bot defences of Vercel, Cloudflare and AWS do."""
    fields = _fields(headers)
    names = ("x-vercel-mitigated", "cf-mitigated", "x-amzn-waf-action")
    return any(fields.get(name, "").lower() in ("challenge", "captcha") for name in names)


def fresh_until(headers: Mapping[str, str], now: datetime) -> datetime | None:
    """How long the publisher says that this reply stays good, for a day at most."""
    fields = _fields(headers)
    control = fields.get("cache-control", "").lower()
    if "no-store" in control or re.search(r"no-cache(?!=)", control):
        return None
    if max_age := _MAX_AGE.search(control):
        lifetime = float(max_age[1])
    elif expires := _date(fields.get("expires", "")):
        lifetime = (expires - _server_time(fields, now)).total_seconds()
    else:
        return None
    left = lifetime - (_number(fields.get("age", "")) or 0)
    return now + timedelta(seconds=min(left, MAX_FRESH.total_seconds())) if left > 0 else None


def next_link(headers: Mapping[str, str], base: str) -> str | None:
    links = ", ".join(value for name, value in headers.items() if name.lower() == "link")
    for url, parameters in _LINK.findall(links):
        for name, quoted, bare in _PARAMETER.findall(parameters):
            if name.lower() == "rel" and "next" in (quoted or bare).lower().split():
                try:
                    return urljoin(base, str(url).strip())
                except ValueError:
                    return None
    return None


def _fields(headers: Mapping[str, str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, value in headers.items():
        key = name.lower()
        if key == "cache-control" and key in fields:
            fields[key] += f", {value}"
        else:
            fields.setdefault(key, value.strip())
    return fields


def _number(value: str) -> float | None:
    return float(value) if _NUMBER.fullmatch(value) else None


def _date(value: str) -> datetime | None:
    return parse_date(value) if ":" in value else None  # `Expires: 0` is no date


def _is_exhausted(remaining: str) -> bool:
    number = _number(remaining.removeprefix("-"))
    return number is not None and (number < 1 or remaining.startswith("-"))


def _server_time(fields: Mapping[str, str], now: datetime) -> datetime:
    return _date(fields.get("date", "")) or now


def _wait(value: str, fields: Mapping[str, str], now: datetime) -> float:
    """Seconds until a moment that is given as a wait, an epoch time or a date."""
    number = _number(value)
    if number is not None and number < _EPOCH:
        return number
    moment = _date(value) if number is None else from_epoch(number)
    if moment is None:
        return number or 0
    # Where the two clocks disagree, the longer wait is right by both.
    return (moment - min(now, _server_time(fields, now))).total_seconds()
