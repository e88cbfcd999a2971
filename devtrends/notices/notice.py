"""One thing to tell: an alarm, a match or a digest."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import orjson

from devtrends.model import Json
from devtrends.notices.layout import Line, Paragraph, Span, line
from devtrends.output import to_json
from devtrends.wording import shortened


@dataclass(frozen=True, slots=True)
class Notice:
    body: Mapping[str, Json]  # the plain JSON form
    paragraphs: Sequence[Paragraph]  # the same for people; the first line is the title

    @classmethod
    def new(
        cls, event: str, paragraphs: Sequence[Paragraph], now: datetime, **fields: object
    ) -> "Notice":
        body = {"event": event, "id": str(uuid.uuid4()), "timestamp": now, **fields}
        return cls(orjson.loads(to_json(body)), paragraphs)

    @classmethod
    def of_alarm(cls, body: Mapping[str, Json]) -> "Notice":
        title = line("title", f"devtrends {body['event']}: {_alarm_subject(body)}")
        return cls(body, [(title, line("text", body["message"]))])

    @classmethod
    def stored(cls, body: Mapping[str, Json], paragraphs: Json) -> "Notice":
        """From an outbox row. An alarm's paragraphs follow from its body, and are not stored."""
        if paragraphs is None:
            return cls.of_alarm(body)
        return cls(body, [tuple(map(_stored_line, lines)) for lines in paragraphs])

    @property
    def event(self) -> str:
        return str(self.body["event"])

    @property
    def title(self) -> str:
        return self.paragraphs[0][0].text

    @property
    def subject(self) -> str:
        """For an inbox, where the title alone would make every notice look the same."""
        lines = (each for paragraph in self.paragraphs for each in paragraph)
        lead = next((each.text for each in lines if each.style == "headline"), None)
        return f"{self.title} · {shortened(lead, 120)}" if lead else self.title

    def below_title(self, start: int) -> tuple[Sequence[Paragraph], int]:
        """For a service that shows the title apart: what is left, and how much was skipped."""
        if start:
            return self.paragraphs[start:], 0
        first, *rest = self.paragraphs
        return ([first[1:], *rest], 0) if first[1:] else (rest, 1)

    @property
    def alarm_text(self) -> str | None:
        """An alarm or recovery in the one line that Slack, Discord and ntfy get."""
        if self.event not in ("alarm", "recovery"):
            return None
        return f"devtrends: {_alarm_subject(self.body)}: {self.body['message']}"


def _alarm_subject(body: Mapping[str, Json]) -> str:
    return " ".join(filter(None, (body["source"], body["kind"])))


def _stored_line(stored: Json) -> Line:
    return Line(stored["style"], tuple(Span(**span) for span in stored["spans"]))
