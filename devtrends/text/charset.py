"""Bytes to text, as a browser reads them."""

from w3lib.encoding import html_to_unicode


def decode(body: bytes, content_type: str = "") -> str:
    """By byte-order mark, header, XML declaration or meta tag; else UTF-8 or a guess."""
    return html_to_unicode(content_type, body)[1]
