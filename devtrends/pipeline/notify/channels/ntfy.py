"""A topic on an ntfy server, as plain text."""

from base64 import b64encode

from devtrends.config.settings import NtfyChannel
from devtrends.net.http import Http
from devtrends.notices.formats import as_text
from devtrends.notices.layout import first_message
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import post

_LIMIT = 4_000  # bytes; from 4,096 on, a message is turned into an attachment
_TAGS = {"alarm": "warning", "recovery": "white_check_mark", "digest": "newspaper"}


async def send(channel: NtfyChannel, notice: Notice, start: int, http: Http) -> int:
    headers = {"Content-Type": "text/plain; charset=utf-8", "Tags": _TAGS.get(notice.event, "eyes")}
    if channel.token:
        headers["Authorization"] = f"Bearer {channel.token}"
    if alarm := notice.alarm_text:
        await post(http, channel.url, alarm.encode(), headers | {"Title": "devtrends"})
        return 1
    body, skipped = notice.below_title(start)
    text, count = first_message(body, as_text, lambda text: len(text.encode()) <= _LIMIT)
    links = [line.spans[0].url for lines in body for line in lines if line.style == "headline"]
    if len(links) == 1 and links[0] and len(links[0]) < 1_000:
        headers["Click"] = links[0]
    await post(http, channel.url, text.encode(), headers | {"Title": _header(notice.title)})
    return skipped + count


def _header(text: str) -> str:
    """RFC 2047, which ntfy decodes."""
    is_plain = text.isascii() and "=?" not in text
    return text if is_plain else f"=?UTF-8?B?{b64encode(text.encode()).decode()}?="
