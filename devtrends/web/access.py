"""Who may see what: the Host header, the token, and a public site."""

import base64
import hmac
import re
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from devtrends.config.settings import WebSettings
from devtrends.config.values import is_loopback
from devtrends.web.site import Refusal

NOT_FOUND = "There is nothing at this address."

_HOST = re.compile(r"([\w.-]{1,254}|\[[\w:.]{2,45}\])(:[0-9]{1,5})?", re.ASCII)


class Audience(Enum):
    ANYONE = auto()  # even without the token of a private site
    READERS = auto()
    OPERATOR = auto()


def check_host(header: str | None, settings: WebSettings) -> None:
    """Refuse a name that is not ours: any web page can point its own at this machine."""
    if header is None:  # HTTP/1.0, so not a browser
        return
    assert settings.listen
    if not _HOST.fullmatch(header) or not (name := _host_name(header)):
        raise Refusal(400, "The Host header is not a host name.")
    own = settings.listen.host.lower()
    if name in {"localhost", own, *map(_host_name, settings.hosts)}:
        return
    # An address cannot be repointed, and behind NAT we cannot know ours.
    if (address := _address(name)) and (address.is_loopback or not is_loopback(own)):
        return
    raise Refusal(
        403,
        f'This site does not answer to "{name}". If the name is yours, as behind a reverse proxy, '
        f'add hosts = ["{name}"] under [web] in config.toml and reload.',
    )


def admit(authorization: str | None, settings: WebSettings, audience: Audience) -> bool:
    """Whether the visitor is the operator. Raises if the route is closed to them."""
    if not settings.token:
        if settings.public and audience is Audience.OPERATOR:
            raise Refusal(404, NOT_FOUND)
        return not settings.public
    if authorization and hmac.compare_digest(_offered(authorization), settings.token.encode()):
        return True
    # With a mistyped token, a feed reader would otherwise get the public feed and never say so.
    is_welcome = audience is Audience.READERS and settings.public and not authorization
    if is_welcome or audience is Audience.ANYONE:
        return False
    raise Refusal(
        401,
        "This needs the site's token (web.token). Give it as the password, with any user name, "
        'or in the header "Authorization: Bearer TOKEN".',
    )


def _offered(authorization: str) -> bytes:
    scheme, _, value = authorization.encode(errors="surrogateescape").partition(b" ")
    if scheme.lower() == b"bearer":
        return value.strip()
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return b""


def _host_name(text: str) -> str:
    """Of "Example.com:8420" or a whole URL; empty if it has none."""
    with suppress(ValueError):
        return (urlsplit(text if "://" in text else f"//{text}").hostname or "").removesuffix(".")
    return ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(name)
    return None
