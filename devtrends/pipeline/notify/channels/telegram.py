"""A Telegram chat, through a bot."""

from collections.abc import Sequence
from html import escape

from devtrends.config.settings import TelegramChannel
from devtrends.net.http import Http
from devtrends.notices.formats import without_mentions
from devtrends.notices.layout import Line, Paragraph, Span, Style, first_message
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import post_json, utf16_length

_LIMIT = 4_096
_MAX_TAGS = 100  # further links would silently become plain text
_STYLES: dict[Style, str] = {
    "title": "<b>{}</b>",
    "subtitle": "<i>{}</i>",
    "section": "<u>{}</u>",
    "headline": "<b>{}</b>",
    "item": "• {}",
}


async def send(channel: TelegramChannel, notice: Notice, start: int, http: Http) -> int:
    text, count = first_message(notice.paragraphs[start:], _html, _fits)
    message = {
        "chat_id": channel.chat,
        "text": text,
        "parse_mode": "HTML",
        "link_preview_options": {"is_disabled": True},
    }
    await post_json(http, f"{channel.base_url.rstrip('/')}/bot{channel.token}/sendMessage", message)
    return count


def _fits(text: str) -> bool:
    return utf16_length(text) <= _LIMIT and text.count("</") <= _MAX_TAGS


def _html(paragraphs: Sequence[Paragraph]) -> str:
    return "\n\n".join("\n".join(map(_line, paragraph)) for paragraph in paragraphs)


def _line(line: Line) -> str:
    return _STYLES.get(line.style, "{}").format("".join(map(_span, line.spans)))


def _span(span: Span) -> str:
    text = escape(without_mentions(span.text), quote=False)
    return f'<a href="{escape(span.url)}">{text}</a>' if span.url else text
