"""One module a type of channel, named as in the configuration and imported only if it is used.

Each has `send(channel, notice, start, http)`. It sends one message, which begins with the notice's
paragraph `start`, and returns how many paragraphs that message held. Or it raises `Undelivered`.
"""

from importlib import import_module

from devtrends.config.settings import Channel
from devtrends.net.http import Http
from devtrends.notices.notice import Notice


async def send_message(channel: Channel, notice: Notice, start: int, http: Http) -> int:
    count: int = await import_module(f"{__name__}.{channel.type}").send(
        channel, notice, start, http
    )
    return count
