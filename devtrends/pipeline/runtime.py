"""What the stages share."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from devtrends.analysis.topics import Classifier
from devtrends.clock import Clock
from devtrends.config.secrets import Secrets
from devtrends.config.settings import Config
from devtrends.pipeline.roster import Roster
from devtrends.pipeline.signals import Brakes, Signals
from devtrends.pipeline.worker import Worker
from devtrends.store.postgres.database import Database
from devtrends.text.html.markup import clean
from devtrends.vitals import Vitals

_MAX_MESSAGE = 1000


@dataclass
class RunTotals:
    """What this process has done, for a summary."""

    polls: Counter[str] = field(default_factory=Counter)  # by outcome
    pages: Counter[str] = field(default_factory=Counter)  # by status
    pages_left: int = 0  # due now
    new_mentions: int = 0
    payload_bytes: int = 0  # stored, compressed


class Runtime:
    def __init__(
        self, config: Config, db: Database, clock: Clock, tally: RunTotals | None = None
    ) -> None:
        self.db = db
        self.clock = clock
        self.worker = Worker()
        self.vitals = Vitals(clock)
        self.tally = tally or RunTotals()
        self.roster: Roster = {}
        self.suspects: set[int] = set()  # unread fetches that this process has counted a crash for
        self.is_rederiving = False
        self.signals, self.brakes = Signals(), Brakes()
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self.secrets = Secrets(config)

    @property
    def classifier(self) -> Classifier:
        """Loaded on first use: a round that brings nothing new never needs it."""
        return _classifier(tuple(self.config.topics.items()))

    def message(self, text: object) -> str:
        """An error as it may be stored and shown."""
        return clean(self.secrets.hide(str(text)))[:_MAX_MESSAGE]


@lru_cache(maxsize=1)
def _classifier(topics: tuple[tuple[str, tuple[str, ...]], ...]) -> Classifier:
    return Classifier(dict(topics))
