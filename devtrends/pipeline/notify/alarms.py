"""Tells the operator: one alert an incident and one on recovery, in the log and by webhook."""

import html
from collections.abc import Mapping
from datetime import timedelta
from urllib.parse import urlsplit

import structlog

from devtrends.config.settings import AlertSettings
from devtrends.model import Failure, Json
from devtrends.net.http import Http, Request
from devtrends.output import timestamp, to_json
from devtrends.pipeline.runtime import Runtime
from devtrends.store import alarms
from devtrends.store.postgres.database import Connection

log = structlog.get_logger()

_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=5), timedelta(hours=1)
# The receiver objects to this alert itself, so it would hold up the others for ever.
_REJECTIONS, _MAX_REJECTED = (400, 413, 422), 10
_FORMATS = {
    "hooks.slack.com": "slack",
    "discord.com": "discord",
    "discordapp.com": "discord",
    "ntfy.sh": "ntfy",
}


class Alerts:
    """Alarms are written in the caller's transaction, together with their cause."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._is_first_delivery = True
        self.has_pending = True

    async def alarm(self, conn: Connection, source_id: int | None, kind: str, message: str) -> None:
        message = self._runtime.message(message)
        if await alarms.open_alarm(conn, source_id, kind, message, self._runtime.clock.now()):
            await self._enqueue(conn, "alarm", source_id, kind, message)

    async def recover(self, conn: Connection, source_id: int | None, kind: str) -> None:
        if opened_at := await alarms.close_alarm(conn, source_id, kind):
            message = f"recovered; the alarm was raised at {timestamp(opened_at)}"
            await self._enqueue(conn, "recovery", source_id, kind, message)

    async def collapse(self, conn: Connection, profile: Mapping[str, Json]) -> None:
        """An event rather than a state, so there is no recovery to wait for."""
        message = (
            f"{profile['platform']} account {profile['username']} fell from {profile['before']} "
            f"to {profile['followers']} followers; the snapshot is stored and flagged"
        )
        await self._enqueue(conn, "alarm", profile["source_id"], "collapse", message)

    async def _enqueue(
        self, conn: Connection, event: str, source_id: int | None, kind: str, message: str
    ) -> None:
        configured = self._runtime.roster.get(source_id or 0)
        name, now = configured.source.name if configured else None, self._runtime.clock.now()
        (log.error if event == "alarm" else log.info)(
            event, source=name, kind=kind, message=message
        )
        if self._runtime.config.alerts.webhook:
            alert = {"event": event, "source": name, "kind": kind, "message": message}
            await alarms.post_alert(conn, alert | {"timestamp": timestamp(now)}, now)
            self.has_pending = True

    async def deliver(self, http: Http) -> None:
        """Send the outbox in order, until it is empty or the webhook fails."""
        db, settings = self._runtime.db, self._runtime.config.alerts
        # A restart is often the operator mending the webhook, so it does not wait.
        is_urgent, self._is_first_delivery = self._is_first_delivery, False
        while settings.webhook:
            async with db.connect() as conn:
                row = await alarms.next_alert(conn)
            now = self._runtime.clock.now()
            if row is None or (not is_urgent and now < row["due_at"] <= now + _LONGEST_WAIT):
                return
            try:
                status = (await http.send(webhook_request(settings, row["alert"]))).status
                error = None if 200 <= status < 300 else f"HTTP {status}"
            except Failure as failure:
                status, error = 0, str(failure)
            async with db.connect() as conn:
                if error is None or (status in _REJECTIONS and row["attempts"] >= _MAX_REJECTED):
                    await alarms.remove_alert(conn, row["id"])
                else:
                    wait = min(_FIRST_WAIT * 2 ** min(row["attempts"], 20), _LONGEST_WAIT)
                    await alarms.postpone_alert(conn, row["id"], now + wait)
            if error:
                log.warning("webhook_failed", error=error, attempts=row["attempts"] + 1)
                return


def webhook_request(settings: AlertSettings, alert: Mapping[str, Json]) -> Request:
    assert settings.webhook is not None
    form: str = settings.format
    if form == "auto":
        form = _FORMATS.get(urlsplit(settings.webhook).hostname or "", "json")
    subject = " ".join(filter(None, (alert["source"], alert["kind"])))
    text = f"devtrends: {subject}: {alert['message']}"
    headers = {"Content-Type": "application/json"}
    # Messages quote upstream text, which must ping nobody and form no link.
    if form == "slack":
        body = to_json({"text": html.escape(text, quote=False), "mrkdwn": False})
    elif form == "discord":
        quoted = "```\n" + text.replace("`", "'")[:1900] + "\n```"
        body = to_json({"content": quoted, "allowed_mentions": {"parse": []}})
    elif form == "ntfy":
        tag = "warning" if alert["event"] == "alarm" else "white_check_mark"
        headers = {"Content-Type": "text/plain; charset=utf-8", "Title": "devtrends", "Tags": tag}
        body = text.encode()
    else:
        body = to_json(alert)
    return Request(settings.webhook, "POST", headers, body=body, trusted=True, redirects=False)
