"""Bounds on what clients can hold: descriptors, and replies that they are slow to take."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

MAX_CONNECTIONS = 128
BACKLOG = 64  # this many can be accepted at once, before any is counted
MAX_UNSENT = 32_000_000  # bytes
SMALL_REPLY = 250_000  # bytes; a connection's buffers take this much without waiting
SEND_SECONDS = 60.0


class Connections:
    def __init__(self) -> None:
        self._busy: set[web.RequestHandler] = set()
        self._unsent = 0

    def accept(self, server: web.Server) -> web.RequestHandler:
        """At the cap the oldest idle connection goes, so that silent clients lock nobody out."""
        still_open = [handler for handler in server.connections if handler.transport]
        still_open.sort(key=self._busy.__contains__)
        for handler in still_open[: max(len(still_open) + 1 - MAX_CONNECTIONS, 0)]:
            _abort(handler)
        return server()

    @contextmanager
    def serving(self, request: web.Request) -> Iterator[None]:
        self._busy.add(request.protocol)
        try:
            yield
        finally:
            self._busy.discard(request.protocol)

    def has_room(self, response: web.Response) -> bool:
        return _size(response) <= SMALL_REPLY or self._unsent < MAX_UNSENT

    async def send(self, request: web.Request, response: web.Response) -> None:
        """Send a large reply here, where its bytes are counted until the client has them."""
        if (size := _size(response)) <= SMALL_REPLY:
            return
        self._unsent += size
        try:
            async with asyncio.timeout(SEND_SECONDS):
                await response.prepare(request)
                await response.write_eof()
        except (TimeoutError, ConnectionError):
            _abort(request.protocol)
        finally:
            self._unsent -= size
            response.body = None  # aiohttp keeps the response until the next request


def _size(response: web.Response) -> int:
    return response.content_length or 0


def _abort(handler: web.RequestHandler) -> None:
    if handler.transport:
        handler.transport.abort()
    handler.force_close()
