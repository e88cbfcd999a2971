"""Short names for what goes wrong on the wire.

A library's own message may quote a URL, a header or the reply, so none is passed on.
"""

import errno
import os
import socket
import ssl

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError

from devtrends.model import Failure, Outcome

_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)


class Unreachable(Failure):
    """No connection was made. `offline` says that the fault may well be our own network's."""

    def __init__(self, message: str, *, offline: bool = False) -> None:
        super().__init__(Outcome.TRANSIENT, message)
        self.offline = offline


class Walled(Failure):
    """A challenge or a login wall. Unlike throttling, it seldom passes by itself."""

    def __init__(self, message: str) -> None:
        super().__init__(Outcome.BLOCKED, message)


class RedirectLoop(Failure):
    def __init__(self, limit: int) -> None:
        super().__init__(Outcome.FAILED, f"too many redirects (over {limit}), or a loop")


def connect_failure(error: BaseException, host: str) -> Failure:
    """Grade an error that came before anything was sent."""
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = getattr(error, "verify_message", "not valid")
        return Failure(Outcome.FAILED, f"bad TLS certificate at {host}: {reason}")
    if isinstance(error, ssl.SSLError):
        return Unreachable(f"TLS handshake with {host} failed: {getattr(error, 'reason', '')}")
    if isinstance(error, socket.gaierror):
        return Unreachable(f"cannot resolve {host}", offline=True)
    if isinstance(error, TimeoutError):
        return Unreachable(f"timed out connecting to {host}")
    offline = getattr(error, "errno", None) in _NO_ROUTE
    return Unreachable(f"cannot connect to {host}: {os_reason(error)}", offline=offline)


def os_reason(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError):
        return "TLS error"
    number = getattr(error, "errno", None)
    return os.strerror(number).lower() if isinstance(number, int) else "connection failed"


def http_failure(error: Exception, host: str, timeout: float) -> Failure:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return connect_failure(error.certificate_error, host)
        case aiohttp.ClientConnectorError():
            peer = host if error.host.rstrip(".") == host else f"the proxy {error.host}"
            return connect_failure(error.os_error, peer)
        case aiohttp.ConnectionTimeoutError():
            return connect_failure(error, host)
        case TimeoutError():
            return Failure(Outcome.TRANSIENT, f"timed out after {timeout:g}s")
        case aiohttp.ClientHttpProxyError():
            outcome = Outcome.TRANSIENT if error.status >= 500 else Outcome.FAILED
            return Failure(outcome, f"the proxy answered HTTP {error.status}")
        case aiohttp.ClientResponseError() | HttpProcessingError():
            # The status on these is aiohttp's invention, not the server's.
            if error.message.startswith(("Got more than", "Too many headers")):
                return Failure(Outcome.FAILED, "reply headers over the limit (256 of 64 KiB)")
            return Failure(Outcome.TRANSIENT, "malformed HTTP reply")
        case aiohttp.ClientPayloadError():
            return Failure(Outcome.TRANSIENT, "truncated body")
        case aiohttp.ServerDisconnectedError():
            return Failure(Outcome.TRANSIENT, "connection closed without a reply")
        case ValueError():
            return Failure(Outcome.FAILED, "cannot send the request: bad URL, header or proxy")
    return Failure(Outcome.TRANSIENT, os_reason(error))
