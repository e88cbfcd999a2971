"""An Apprise API server, which passes plain text on to the services that it knows."""

from collections.abc import Sequence

from devtrends.config.settings import AppriseChannel
from devtrends.net.http import Http
from devtrends.notices.formats import as_text, without_mentions
from devtrends.notices.layout import Paragraph, first_message
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import Undelivered, post_json

_LIMIT = 30_000  # characters; under what Apprise passes on whole by default
_TYPES = {"alarm": "failure", "recovery": "success"}


async def send(channel: AppriseChannel, notice: Notice, start: int, http: Http) -> int:
    body, skipped = notice.below_title(start)
    text, count = first_message(body, _text, lambda text: len(text) <= _LIMIT)
    message = {
        "title": without_mentions(notice.title),
        "body": text,
        "type": _TYPES.get(notice.event, "info"),
        "format": "text",
        "urls": channel.urls,
        "tag": channel.tag,
    }
    reply = await post_json(http, channel.url, {k: v for k, v in message.items() if v})
    if reply.status == 204:
        raise Undelivered("HTTP 204: Apprise has no valid URL to notify; check the key, or `urls`")
    return skipped + count


def _text(paragraphs: Sequence[Paragraph]) -> str:
    return as_text(paragraphs, without_mentions)
