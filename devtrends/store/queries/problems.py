"""What is wrong with a source, since when, and what its operator can do about it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from devtrends.store.alarms import Alarm


@dataclass(frozen=True)
class Problem:
    kind: str  # an outcome, an alarm's kind, "dormant" or "partial"
    since: datetime | None
    message: str
    advice: str
    command: str  # what to run first


_PROBE, _PAYLOADS = "devtrends probe {}", "devtrends payloads {}"
_ADVICE = {
    "transient": ("It gave no answer, and is tried again by itself. Check that it is up.", _PROBE),
    "blocked": (
        "It turns devtrends away. Poll it less often, or set fetch.contact or a fallback_proxy.",
        _PROBE,
    ),
    "absent": ("Nothing is at this address. Correct it, or remove the source.", _PROBE),
    "failed": ("Waiting will not help. Check its address and credentials, then reload.", _PROBE),
    "drift": (
        "Its replies have changed shape. They are kept: mend its settings, then replay.",
        _PAYLOADS,
    ),
    "deferred": (
        "It waits for its budget. Raise the budget's rate, or poll less often.",
        "devtrends status --spending",
    ),
    "field_missing": ("Its items have lost a field. See what it sends now.", _PAYLOADS),
    "emptied": ("Its list is empty. See whether it has moved.", _PROBE),
    "silent": ("It is quieter than usual. Compare it with its site.", _PROBE),
    "dormant": ("It seems to have ended. Look for a newer address, or remove it.", _PROBE),
    "partial": ("The rest of it is read. See which items or accounts are lost.", _PROBE),
}
_OWN_ADVICE = {
    "disk": ("Free some space, or lower the limits under [retention].", "devtrends status"),
    "network": ("Check this machine's connection, DNS and proxy.", "devtrends status --problems"),
    "set_aside": ("Nothing is lost. Try again, as after an upgrade.", "devtrends retry"),
    "channel": ("Its notices are kept. Mend the channel, then reload.", "devtrends channels"),
    "reload": ("The old settings still apply. Mend the file, then reload.", "devtrends check"),
}
_STAGE_ADVICE = ("Its work is kept. The log has the details.", "journalctl -u devtrends")


def own_problem(alarm: Alarm) -> Problem:
    """For an alarm of the daemon's own, which is about no source."""
    advice, command = _OWN_ADVICE.get(alarm.kind.partition(":")[0], _STAGE_ADVICE)
    return Problem(alarm.kind, alarm.opened_at, alarm.message, advice, command)


def find_problem(
    name: str,
    *,
    outcome: str | None,
    error: str | None,
    failing_since: datetime | None,
    alarms: Sequence[Alarm],
    last_item_at: datetime | None,
    dormant_at: datetime | None,
    now: datetime,
) -> Problem | None:
    """The gravest, if it has several."""
    opened_at = alarms[0].opened_at if alarms else None
    if outcome in _ADVICE:
        kind, since, message = outcome, failing_since or opened_at, error or outcome
    elif alarms:
        kind, since, message = alarms[0].kind, opened_at, alarms[0].message
    elif last_item_at and dormant_at and dormant_at <= now:
        usual = (dormant_at - last_item_at).days
        kind, since = "dormant", last_item_at
        message = f"nothing new for {(now - since).days} days; over {usual} is unusual for it"
    elif error:
        kind, since, message = "partial", failing_since, error
    else:
        return None
    advice, command = _ADVICE.get(kind, ("See what it answers now.", _PROBE))
    return Problem(kind, since, message, advice, command.format(shlex.quote(name)))
