import asyncio
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest

from devtrends.model import DevtrendsError
from devtrends.store.postgres import binaries
from devtrends.store.postgres.cluster import private_cluster

# Another process that uses the cluster until its standard input closes.
USER = """
import asyncio, pathlib, signal, sys
from devtrends.store.postgres.cluster import private_cluster
async def main():
    signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
    async with private_cluster(pathlib.Path(sys.argv[1])):
        print("in", flush=True)
        sys.stdin.read()
asyncio.run(main())
"""


def start_user(directory):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-c", USER, directory]
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def postmaster(directory):
    path = directory / "postgres" / "postmaster.pid"
    return int(path.read_text().split()[0]) if path.exists() else None


async def ask(cluster, query):
    conn = await asyncpg.connect(cluster.dsn)
    try:
        return await conn.fetchval(query)
    finally:
        await conn.close()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Made by three processes at once, over the remains of an interrupted attempt."""
    directory = tmp_path_factory.mktemp("cluster") / ("a long name, with spaces & é " * 5)
    (directory / "postgres.unfinished-x").mkdir(parents=True)
    (directory / "postgres.unfinished-x" / "PG_VERSION").write_text("15\n")
    directory.chmod(0o700)
    users = [start_user(directory) for _ in range(3)]
    assert [user.communicate()[0] for user in users] == ["in\n"] * 3
    yield directory
    shutil.rmtree(directory)


def test_creating_leaves_one_stopped_cluster_and_loosens_nothing(directory):
    assert os.listdir(directory) == ["postgres"]  # noqa: PTH208
    assert postmaster(directory) is None
    for folder in (directory.parent, directory, directory / "postgres"):
        assert folder.stat().st_mode & 0o777 == 0o700


async def test_the_server_is_private_durable_and_knows_unicode(directory, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    async with private_cluster(directory) as cluster:
        assert await ask(cluster, "SHOW listen_addresses") == ""
        assert await ask(cluster, "SHOW fsync") == "on"
        assert await ask(cluster, "SHOW shared_buffers") == "64MB"
        assert await ask(cluster, "SELECT lower('É')") == "é"
        assert Path(f"/proc/{postmaster(directory)}").stat().st_uid != 0


async def test_the_server_outlives_its_starter_and_the_last_user_stops_it(directory):
    command = start_user(directory)
    assert command.stdout.readline() == "in\n"
    pid = postmaster(directory)
    async with private_cluster(directory) as cluster:
        # This returns only if the server holds none of the command's pipes.
        assert command.communicate(timeout=30)[0] == ""
        assert start_user(directory).communicate(timeout=30)[0] == "in\n"
        assert await ask(cluster, "SELECT 1") == 1
        assert postmaster(directory) == pid
    assert postmaster(directory) is None


async def test_signals_to_our_group_spare_the_server_and_a_later_user_stops_it(directory):
    daemon = start_user(directory)
    assert daemon.stdout.readline() == "in\n"
    pid = postmaster(directory)
    os.killpg(daemon.pid, signal.SIGINT)
    assert daemon.stdout.readline() == "interrupted\n"
    os.killpg(daemon.pid, signal.SIGKILL)
    daemon.communicate()
    async with private_cluster(directory):
        assert postmaster(directory) == pid
    assert postmaster(directory) is None


async def test_a_killed_server_comes_back_with_its_data(directory):
    async with private_cluster(directory) as cluster:
        await ask(cluster, "CREATE TABLE kept AS SELECT 7 AS n")
        pid = postmaster(directory)
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        await asyncio.gather(cluster.ensure_running(), cluster.ensure_running())
        assert await ask(cluster, "SELECT n FROM kept") == 7
    assert postmaster(directory) is None


async def test_a_stale_pid_that_another_program_now_has_is_left_alone(directory):
    account = binaries.Account.owning(directory / "postgres")
    with account.spawn("cat", stdin=subprocess.PIPE) as bystander:
        stale = f"{bystander.pid}\n" + "\n" * 6 + "ready\n"
        (directory / "postgres" / "postmaster.pid").write_text(stale)
        async with private_cluster(directory) as cluster:
            assert await ask(cluster, "SELECT 1") == 1
        assert bystander.poll() is None


async def test_a_stale_pid_that_another_server_now_has_is_left_alone(directory):
    async with private_cluster(directory.with_name("other")) as other:
        stale = (directory.with_name("other") / "postgres" / "postmaster.pid").read_text()
        (directory / "postgres" / "postmaster.pid").write_text(stale)
        async with private_cluster(directory) as cluster:
            assert await ask(cluster, "SELECT 1") == 1
        assert await ask(other, "SELECT 1") == 1


async def test_being_cancelled_while_starting_leaves_no_server(directory):
    async def use():
        async with private_cluster(directory):
            await asyncio.Event().wait()

    task = asyncio.create_task(use())
    while not (directory / "postgres" / "postmaster.pid").exists():
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert postmaster(directory) is None


async def refusal(directory):
    with pytest.raises(DevtrendsError) as caught:
        async with private_cluster(directory):
            pass
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("PG_VERSION", "9.6\n", "was made by PostgreSQL 9.6"),
        ("postgresql.auto.conf", "no_such_setting = 1\n", 'parameter "no_such_setting"'),
    ],
)
async def test_a_server_that_cannot_start_says_why(directory, name, text, said):
    file = directory / "postgres" / name
    original = file.read_text()
    file.write_text(text)
    try:
        assert said in await refusal(directory)
    finally:
        file.write_text(original)


async def test_without_postgresql_the_message_gives_each_way_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(binaries, "_candidates", lambda account: [])
    message = await refusal(tmp_path)
    assert all(way in message for way in ("apt install postgresql", "embedded", "database.dsn"))


async def test_a_folder_that_is_not_ours_is_not_touched(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "notes").write_text("mine")
    assert "not a PostgreSQL data folder" in await refusal(tmp_path)
    assert "database.directory" in await refusal(tmp_path / "postgres" / "notes")
    assert (tmp_path / "postgres" / "notes").read_text() == "mine"
