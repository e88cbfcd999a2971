"""A Discord webhook."""

import re
from collections.abc import Sequence

from yarl import URL

from devtrends.config.notices import service_of
from devtrends.config.settings import WebhookChannel
from devtrends.net.http import Http
from devtrends.notices.layout import Line, Paragraph, Span, Style, first_message
from devtrends.notices.notice import Notice
from devtrends.pipeline.notify.channels._sending import post_json, utf16_length

_LIMIT = 2_000
_SUPPRESS_EMBEDS = 4
# With the colon of "https://" escaped, the backslashes after it do not become part of a link.
_MARKUP = re.compile(r"[\\*_~`|\[\]<]|:(?=//|\w+:)|^[-#>]|(?<=^\d)\.(?= )")
_PLAIN_LABEL = re.compile(r"(?:[^\W_]|[ .,:'()/+-])+")
_STYLES: dict[Style, str] = {
    "title": "## {}",
    "section": "### {}",
    "headline": "**{}**",
    "byline": "-# {}",
    "item": "- {}",
}


async def send(channel: WebhookChannel, notice: Notice, start: int, http: Http) -> int:
    if alarm := notice.alarm_text:
        message, count = {"content": "```\n" + alarm.replace("`", "'")[:1900] + "\n```"}, 1
        options = {}
    else:
        text, count = first_message(notice.paragraphs[start:], _markdown, _fits)
        message, options = {"content": text}, {"flags": _SUPPRESS_EMBEDS}
    url: str = channel.url
    if service_of(url) == "discord":  # which otherwise answers before it has saved the message
        url = str(URL(url).update_query(wait="true"))
    await post_json(http, url, {**message, "allowed_mentions": {"parse": []}, **options})
    return count


def _fits(text: str) -> bool:
    return utf16_length(text) <= _LIMIT


def _markdown(paragraphs: Sequence[Paragraph]) -> str:
    return "\n\n".join("\n".join(map(_line, paragraph)) for paragraph in paragraphs)


def _line(line: Line) -> str:
    return _STYLES.get(line.style, "{}").format("".join(map(_span, line.spans)).strip())


def _span(span: Span) -> str:
    """Discord takes no escapes inside a link's label, so other text stands beside its link."""
    text = _MARKUP.sub(r"\\\g<0>", span.text)
    if span.url is None:
        return text
    url = span.url.replace("(", "%28").replace(")", "%29")
    if _PLAIN_LABEL.fullmatch(span.text) and "://" not in span.text:
        return f"[{span.text}](<{url}>)"
    return f"{text} [(link)](<{url}>)"
