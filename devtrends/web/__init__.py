"""The read-only site: pages, feeds, the JSON API, health and metrics."""

import asyncio
import errno
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from devtrends.clock import Clock
from devtrends.config.settings import Address, Config
from devtrends.model import DevtrendsError
from devtrends.vitals import Vitals
from devtrends.web.connections import BACKLOG
from devtrends.web.routes import application
from devtrends.web.site import open_site

log = structlog.get_logger()


@asynccontextmanager
async def serve(
    get_config: Callable[[], Config], dsn: str, vitals: Vitals, clock: Clock
) -> AsyncIterator[str]:
    """Listen on `web.listen`, and yield the site's URL."""
    listen = get_config().web.listen
    assert listen
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    async with open_site(get_config, dsn, vitals, clock) as site:
        runner = web.AppRunner(
            application(site),
            access_log=None,
            shutdown_timeout=1,
            keepalive_timeout=75,
            max_headers=64,
        )
        await runner.setup()
        try:
            server = runner.server
            assert server
            with closing(await _listen(lambda: site.connections.accept(server), listen)) as socket:
                url = (
                    f"http://{_spelled(Address(listen.host, socket.sockets[0].getsockname()[1]))}/"
                )
                log.info("web_listening", url=url)
                yield url
        finally:
            await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed request as an error, and quotes it, token and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _listen(accept: Callable[[], asyncio.Protocol], address: Address) -> asyncio.Server:
    try:
        loop = asyncio.get_running_loop()
        return await loop.create_server(accept, address.host, address.port, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            reason = f"port {address.port} is already in use"
        elif error.errno and error.errno > 0:  # asyncio's own wording repeats the address
            reason = os.strerror(error.errno).lower()
        else:
            reason = str(error)
        raise DevtrendsError(
            f"the dashboard cannot listen on {_spelled(address)}: {reason}; "
            "set web.listen to another address, or to false"
        ) from None


def _spelled(address: Address) -> str:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return f"{host}:{address.port}"
