"""The real `devtrends run` in a process of its own, started in milliseconds and on a movable clock.

Each process is forked from one that has done the imports, so that a kill at a random moment lands
in the daemon's work rather than in Python's start-up.
"""

import asyncio
import json
import multiprocessing
import os
import signal
import sys
import time
from datetime import UTC, datetime, timedelta

from devtrends import cli
from devtrends.clock import Clock

_FORK = multiprocessing.get_context("forkserver")
_FORK.set_forkserver_preload([__name__, "tests.preload"])


async def until(condition, *, seconds=120, every=0.01):
    """Wait for a plain or async function to return something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        await asyncio.sleep(every)


class Process:
    """Its lives, one after another, share a log and a clock."""

    def __init__(self, config, log):
        self.config, self._log = config, log
        self._offset = _FORK.RawValue("d")
        self._child = None
        self._lines, self._read = [], 0
        log.write_bytes(b"")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._child:
            self.kill()

    def start(self, *options, setup="", **environment):
        """`setup` is Python source to run in the new process first."""
        self._child = self._fork(["run", *options], self._log, environment, setup)

    def command(self, *arguments, log):
        """Start another command beside it, on the same clock, and return its process."""
        log.touch()
        return self._fork(arguments, log, {}, "import os; os.dup2(2, 1)")

    def _fork(self, arguments, log, environment, setup):
        arguments = ["--config", str(self.config), *arguments]
        child = _FORK.Process(target=_run, args=(arguments, log, self._offset, environment, setup))
        child.start()
        return child

    def send(self, number):
        os.kill(self._child.pid, number)

    def kill(self):
        self._child.kill()
        self._child.join()

    @property
    def is_alive(self):
        return self._child.is_alive()

    async def exit_status(self):
        await until(lambda: not self.is_alive)
        return self._child.exitcode

    async def stop(self):
        self.send(signal.SIGTERM)
        return await self.exit_status()

    def cpu_seconds(self):
        """Linux numbers each process's CPU clock like this."""
        return time.clock_gettime(~self._child.pid << 3 | 2)

    def now(self):
        return datetime.now(UTC) + timedelta(seconds=self._offset.value)

    def jump(self, **duration):
        self._offset.value += timedelta(**duration).total_seconds()

    def lines(self, event=None):
        """What it has logged. A line that is not JSON, or lacks a fixed field, is an error."""
        with self._log.open("rb") as log:
            log.seek(self._read)
            text = log.read()
        whole = text[: text.rfind(b"\n") + 1]
        for raw in whole.splitlines():
            assert raw.startswith(b"{"), text.decode(errors="replace")
            self._lines.append(line := json.loads(raw))
            assert list(line)[:3] == ["timestamp", "level", "event"], line
        self._read += len(whole)
        return [line for line in self._lines if line["event"] == event] if event else self._lines[:]

    async def logged(self, event, count=1):
        """Wait until the event has been logged so many times, and return that line."""

        def has_come():
            was_alive = self.is_alive
            found = self.lines(event)[count - 1 :]
            assert found or was_alive, f"it ended without {event}: {self._lines[-3:]}"
            return found

        return (await until(has_come))[0]


def _run(arguments, log, offset, environment, setup):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    os.environ.update(environment)
    Clock.now = lambda _: datetime.now(UTC) + timedelta(seconds=offset.value)
    sys.argv = ["devtrends", *arguments]
    exec(setup, {})
    cli.main()
