from datetime import timedelta
from ipaddress import ip_address, ip_network

import pytest

from devtrends.config.settings import FetchSettings
from devtrends.net import addresses
from devtrends.net.http import Http


@pytest.fixture
async def http(clock):
    loopback = (ip_network("127.0.0.0/8"),)
    async with Http(FetchSettings(host_delay=timedelta(0), allow_private=loopback), clock) as http:
        yield http


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only DNS there is: a name's addresses, or a function that gives them."""
    names = {"localhost": ["127.0.0.1"]}

    def lookup(name):
        if name not in names:
            raise addresses.socket.gaierror(-2, "Name or service not known")
        found = names[name]
        return tuple(map(ip_address, found() if callable(found) else found))

    monkeypatch.setattr(addresses, "_lookup", lookup)
    return names
