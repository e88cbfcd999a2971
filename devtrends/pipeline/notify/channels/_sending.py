"""What the channels share: their error, and a POST."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import orjson

from devtrends.model import DevtrendsError, Failure, Json
from devtrends.net.headers import MAX_WAIT, retry_at
from devtrends.net.http import Http, Reply, Request
from devtrends.output import to_json

_REJECTIONS = (400, 413, 422)
_MAX_REPLY = 10_000_000  # some receivers echo what they were sent


class Undelivered(DevtrendsError):
    def __init__(
        self, message: str, *, wait: timedelta | None = None, is_rejection: bool = False
    ) -> None:
        super().__init__(message)
        self.wait = wait  # the receiver asked for nothing more this long
        self.is_rejection = is_rejection  # it may object to this notice alone


async def post_json(http: Http, url: str, value: Json) -> Reply:
    return await post(http, url, to_json(value), {"Content-Type": "application/json"})


async def post(http: Http, url: str, body: bytes, headers: Mapping[str, str]) -> Reply:
    request = Request(
        url, "POST", headers, body=body, trusted=True, redirects=False, max_size=_MAX_REPLY
    )
    try:
        reply = await http.send(request)
    except Failure as failure:
        raise Undelivered(str(failure)) from None
    if 200 <= reply.status < 300:
        return reply
    fields = _error_fields(reply.body)
    raise Undelivered(
        f"HTTP {reply.status}: {_reason(reply, fields)}".removesuffix(": "),
        wait=_wait(reply, fields),
        is_rejection=reply.status in _REJECTIONS,
    )


def utf16_length(text: str) -> int:
    """How Discord's and Telegram's limits are safely counted: an emoji is two."""
    return len(text.encode("utf-16-le")) // 2


def _error_fields(body: bytes) -> Mapping[str, Json]:
    with suppress(ValueError):
        if isinstance(fields := orjson.loads(body), dict):
            return fields
    return {}


def _reason(reply: Reply, fields: Mapping[str, Json]) -> str:
    """Telegram, Discord and ntfy each name a field; Slack's whole body is one word."""
    for name in ("description", "message", "error"):
        if isinstance(reason := fields.get(name), str):
            return reason
    return reply.body.decode() if re.fullmatch(rb"[a-z_]{1,60}", reply.body) else ""


def _wait(reply: Reply, fields: Mapping[str, Json]) -> timedelta | None:
    """By the headers, or by `retry_after`, which Telegram puts under `parameters`."""
    now = datetime.now(UTC)
    wait = (retry_at(reply.headers, now, reply.status) or now) - now
    parameters = fields.get("parameters")
    seconds = (parameters if isinstance(parameters, dict) else fields).get("retry_after")
    if not wait and isinstance(seconds, int | float) and seconds > 0:
        wait = timedelta(seconds=min(seconds, MAX_WAIT.total_seconds()))
    return wait or None
