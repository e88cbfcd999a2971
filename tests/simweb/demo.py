"""The real daemon against a simulated web. It needs no network, and leaves nothing behind."""

import argparse
import asyncio
import shlex
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.simweb import SimWeb, World, faults
from tests.simweb.past import poll_the_past

_PATIENCE = 30  # seconds before the results are shown, finished or not
_QUIET = 2  # seconds without a request, after which the first round counts as finished
_NEWS_EVERY = 20
_COMMANDS = (("top", "--limit", "10"), ("trends",), ("profiles",), ("digest", "--limit", "5"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simweb.demo", description=__doc__)
    parser.add_argument("--once", action="store_true", help="print the results and exit")
    parser.add_argument("--seed", type=int, default=0, help="which world to invent")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="devtrends-demo-") as folder:
        world = World(options.seed, items=700, page_size=40_000)
        return asyncio.run(_demo(Path(folder), world, once=options.once))


async def _demo(folder, world, *, once):
    config, log = folder / "config.toml", folder / "daemon.log"
    listen = not once and f"127.0.0.1:{_free_port()}"
    devtrends = [sys.executable, "-m", "devtrends", "--config", str(config)]
    async with SimWeb(world, keep_log=False) as web:
        config.write_text(
            web.config(
                database={"directory": str(folder / "state")},
                schedule={"tick": "2s", "interval": "1m"},
                web={"listen": listen},
                budgets={"default": {"rate": "1200/min"}},
            )
        )
        _say(f"Polling {len(web.sources())} invented sources with four weeks of invented news...")
        await poll_the_past(web, config)
        _break_two_sources(web)
        with log.open("w") as errors:
            # In its own session, so that Ctrl-C reaches it once, from us.
            daemon = await asyncio.create_subprocess_exec(
                *devtrends, "run", stderr=errors, start_new_session=True
            )
        show = asyncio.create_task(_show(web, devtrends, listen, log))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, show.cancel)
        exited = asyncio.create_task(daemon.wait())
        await asyncio.wait([show, exited], return_when=asyncio.FIRST_COMPLETED)
        if exited.done():
            show.cancel()
            last_words = "\n".join(log.read_text().splitlines()[-5:])
            return f"The daemon stopped with status {daemon.returncode}:\n{last_words}"
        daemon.terminate()
        await exited
        with suppress(asyncio.CancelledError):
            return show.result()
    return None


def _break_two_sources(web):
    """For the sources page: one changes its format, and one has had enough of us."""
    drifting = next(s for s in web.world.sites.values() if s.format == "atom" and s.items)
    web.fault(web.feeds[drifting.name], faults.drift)
    web.fault(next(iter(web.feeds.values())), faults.status(429, retry_after=900))


async def _show(web, devtrends, listen, log):
    await _first_round(web)
    for command in _COMMANDS:
        _say(f"\n$ devtrends {' '.join(command)}")
        process = await asyncio.create_subprocess_exec(*devtrends, *command)
        if status := await process.wait():
            return status
    if not listen:
        return None
    _say(f"\nDashboard: http://{listen}/\nLog: {log}")
    _say(f"Other commands: {shlex.join(devtrends)} status")
    _say("The sites go on publishing. Ctrl-C stops everything and deletes the demo's folder.")
    while True:
        await asyncio.sleep(_NEWS_EVERY)
        web.world.publish(2)


async def _first_round(web):
    deadline, before = time.monotonic() + _PATIENCE, None
    web.statuses.clear()
    while time.monotonic() < deadline:
        await asyncio.sleep(_QUIET)
        requests = web.statuses.total()
        if requests == before and requests > 2 * len(web.world.sites):  # feeds, and then pages
            return
        before = requests


def _free_port():
    """The dashboard's usual port, unless a real daemon has it."""
    try:
        free = socket.create_server(("127.0.0.1", 8420))
    except OSError:
        free = socket.create_server(("127.0.0.1", 0))
    with free:
        return free.getsockname()[1]


def _say(text):
    print(text, flush=True)


if __name__ == "__main__":
    sys.exit(main())
