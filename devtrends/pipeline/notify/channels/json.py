"""Any URL that takes JSON."""

from devtrends.config.settings import WebhookChannel
from devtrends.net.http import Http
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import post_json


async def send(channel: WebhookChannel, notice: Notice, start: int, http: Http) -> int:
    await post_json(http, channel.url, notice.body)
    return len(notice.paragraphs)
