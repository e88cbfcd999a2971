"""The few things that we need from a MIME message."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32

from devtrends.model import Drift, Failure, Outcome
from devtrends.text.charset import decode
from devtrends.text.dates import parse_date
from devtrends.text.html.markup import clean

MAX_PARTS = 200
MAX_MULTIPARTS = 30

_MAX_HEADER = 4096
_MAX_TEXT = 2_000_000  # characters of one part; mail programs clip at a twentieth of that
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++")
_BRACKETED = re.compile(r"<([^<>]*)>")
_PART = re.compile(rb"^--[^\r\n]*+\r?\n", re.M)
_MULTIPART = re.compile(rb"^content-type:\s{0,20}(?:multipart|message)/", re.I | re.M)


@dataclass(frozen=True, slots=True)
class Mail:
    subject: str
    date: datetime | None
    html: str
    text: str
    post_url: str | None  # the issue's own address on the web
    recipients: tuple[str, ...]
    unsubscribe_urls: tuple[str, ...]


class _Bounded(Compat32):
    """Headers come back as they were sent, but short: reading parameters takes quadratic time."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:_MAX_HEADER]


def read_mail(raw: bytes) -> Mail:
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    if len(_MULTIPART.findall(raw)) > MAX_MULTIPARTS or len(_PART.findall(raw)) > 50 * MAX_PARTS:
        raise Failure(Outcome.FAILED, "the message has too many MIME parts")
    try:
        message = BytesParser(policy=_Bounded()).parsebytes(raw)
        html, text = _body(message, "text/html"), _body(message, "text/plain")
    except (RecursionError, ValueError, TypeError):
        raise Failure(Outcome.FAILED, "the message's MIME structure is unreadable") from None
    if not any(name in message for name in ("From", "Subject", "Date")):
        raise Drift("$", "an email message", "no From, Subject or Date header")
    recipients = " ".join(_header(message, n) for n in ("To", "Delivered-To", "X-Original-To"))
    posts = [url for url in _urls(message, "List-Post") if "/p/" in url]
    return Mail(
        subject=_header(message, "Subject"),
        date=parse_date(_header(message, "Date")),
        html=html,
        text=text,
        post_url=posts[0] if posts else None,
        recipients=tuple(dict.fromkeys(_ADDRESS.findall(recipients.lower())))[:10],
        unsubscribe_urls=tuple(_urls(message, "List-Unsubscribe"))[:10],
    )


def _body(message: Message, media_type: str) -> str:
    """The longest such part: a forwarded issue comes after a short note."""
    texts = [
        decode(data, str(part.get("Content-Type", "")))
        for part in list(message.walk())[:MAX_PARTS]
        if part.get_content_type() == media_type
        and part.get_content_disposition() != "attachment"
        and isinstance(data := part.get_payload(decode=True), bytes)
    ]
    return clean(max(texts, key=len, default="")[:_MAX_TEXT])


def _header(message: Message, name: str) -> str:
    value = decode(str(message.get(name, "")).encode("utf-8", "surrogateescape"))
    with suppress(HeaderParseError, ValueError):
        if "=?" in value:
            value = "".join(_word(word, charset) for word, charset in decode_header(value))
    return " ".join(clean(value).split())


def _word(word: bytes | str, charset: str | None) -> str:
    if isinstance(word, str):
        return word
    if charset is None:
        return word.decode("raw-unicode-escape", "replace")
    return decode(word, f"text/plain; charset={charset}")


def _urls(message: Message, name: str) -> list[str]:
    found = _BRACKETED.findall(_header(message, name).replace(" ", ""))
    return [url for url in found if url.lower().startswith("http")]
