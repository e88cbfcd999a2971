import shutil
from datetime import datetime

import pytest

from devtrends.clock import Clock
from tests.release.stored import FOLDER, RECORD


@pytest.fixture
def empty(new_dsn, cli, tmp_path, monkeypatch):
    """The DSN of a bare database, with the release's configuration, on the day of the backup."""
    dsn = new_dsn(empty=True)
    for name in ("config.toml", "idle.toml", "reply.xml", "page.html"):
        shutil.copy(FOLDER / name, tmp_path)
    monkeypatch.setenv("RELEASE_DSN", dsn)
    monkeypatch.setattr(Clock, "now", lambda _: datetime.fromisoformat(RECORD["now"]))
    return dsn
