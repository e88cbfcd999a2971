"""A Slack incoming webhook. Its markup has no escape for `*` and `_`, so markup is turned off."""

from collections.abc import Sequence
from html import escape

from devtrends.config.settings import WebhookChannel
from devtrends.net.http import Http
from devtrends.notices.formats import as_text
from devtrends.notices.layout import Paragraph, first_message
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import post_json

_LIMIT = 4_000  # characters; Slack breaks up a longer message wherever it likes


async def send(channel: WebhookChannel, notice: Notice, start: int, http: Http) -> int:
    if alarm := notice.alarm_text:
        await post_json(http, channel.url, {"text": escape(alarm, quote=False), "mrkdwn": False})
        return 1
    text, count = first_message(notice.paragraphs[start:], _text, lambda t: len(t) <= _LIMIT)
    no_previews = {"unfurl_links": False, "unfurl_media": False}
    await post_json(http, channel.url, {"text": text, "mrkdwn": False, **no_previews})
    return count


def _text(paragraphs: Sequence[Paragraph]) -> str:
    """A mention needs angle brackets: a bare "@here" counts only where `link_names` is set."""
    return escape(as_text(paragraphs).rstrip(), quote=False)
