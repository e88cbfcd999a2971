"""A file, in the format that its ending names. Notices with the same path are appended."""

import asyncio
import os
import re
from datetime import datetime
from pathlib import Path

from devtrends.config.settings import FileChannel
from devtrends.net.errors import os_reason
from devtrends.net.http import Http
from devtrends.notices.formats import as_html, as_markdown, as_text
from devtrends.notices.notice import Notice
from devtrends.output import to_json
from devtrends.pipeline.notify.channels._sending import Undelivered

_FORMATS = {".md": as_markdown, ".markdown": as_markdown, ".html": as_html, ".htm": as_html}


async def send(channel: FileChannel, notice: Notice, start: int, http: Http) -> int:
    path = _path(channel, notice)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        content, gap = to_json(notice.body) + b"\n", b""
    else:
        content, gap = _FORMATS.get(path.suffix.lower(), as_text)(notice.paragraphs).encode(), b"\n"
    try:
        await asyncio.to_thread(_append, path, content, gap)
    except OSError as error:
        raise Undelivered(f"cannot write {path}: {os_reason(error)}") from None
    return len(notice.paragraphs)


def _path(channel: FileChannel, notice: Notice) -> Path:
    body = notice.body
    name = re.sub(r"[/\\]|^\.", "_", body.get("digest") or body.get("watch") or notice.event)
    day = body.get("date") or datetime.fromisoformat(body["timestamp"]).astimezone().date()
    return Path(str(channel.path).replace("{date}", str(day)).replace("{name}", name))


def _append(path: Path, content: bytes, gap: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - len(content)))
        if file.read(len(content)) == content:  # written just before a crash
            return
        rest = gap + content if size else content
        try:
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
