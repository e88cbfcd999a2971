"""Crashes, poison and backlog."""

import asyncio

import pytest

from devtrends.pipeline.assembly import open_pipeline
from devtrends.pipeline.ingest import batch, intake
from devtrends.pipeline.stories import settle
from devtrends.store.postgres.database import DaemonRunning, DatabaseAway
from tests.samples import page, post, rss
from tests.simweb import faults


def crash_on(monkeypatch, is_deadly):
    """Make the pipeline fall, as it would with its process, when it reads certain payloads."""

    def parse(runtime, jobs):
        if any(is_deadly(fetch.payload) for fetch, _ in jobs):
            raise DatabaseAway("killed")
        return batch.parse(runtime, jobs)

    monkeypatch.setattr(intake, "parse", parse)


def forgive(logs, event):
    assert any(line["event"] == event for line in logs)
    logs[:] = [line for line in logs if line["event"] != event]


async def test_a_committed_payload_is_read_after_a_crash_at_no_cost_in_attempts(
    rig, web, monkeypatch
):
    link = web.serve("/post", page(1))
    rig.configure(
        {"a": web.serve("/feed", rss(post(1, link=link)), rss())}, extract={"pages": "auto"}
    )
    for marker in (b"<rss", b"<article"):
        crash_on(monkeypatch, lambda payload, marker=marker: marker in payload.body)
        for _ in range(2):
            with pytest.raises(DatabaseAway):
                await rig.poll(force=False)
        web.serve("/feed", faults.status(404))
    monkeypatch.undo()
    await rig.poll()
    (entry,) = await rig.entries()
    assert (entry["extraction_status"], entry["extraction_attempts"]) == ("complete", 1)
    assert len(web.seen(link)) == 1


async def test_only_the_payload_that_keeps_crashing_alone_is_set_aside(rig, web, monkeypatch):
    rig.configure({name: web.serve(f"/{name}", rss(post(name))) for name in ("a", "poison", "z")})
    crash_on(monkeypatch, lambda payload: b"poison" in payload.body)
    for _ in range(1 + intake.MAX_CRASHES):
        with pytest.raises(DatabaseAway):
            await rig.poll()
    health = await rig.poll()
    assert "set aside" in health["poison"]["error"]
    assert sorted(entry["title"] for entry in await rig.entries()) == ["Post a", "Post z"]


async def test_a_payload_that_cannot_be_stored_spoils_no_other_in_its_batch(rig, web):
    await rig.sql("ALTER TABLE mentions ADD CONSTRAINT picky CHECK (title <> 'Post b')")
    try:
        rig.configure({name: web.serve(f"/{name}", rss(post(name))) for name in "abc"})
        health = await rig.poll()
    finally:
        await rig.sql("ALTER TABLE mentions DROP CONSTRAINT picky")
    assert [health[name]["outcome"] for name in "abc"] == ["ok", "failed", "ok"]
    assert (await rig.replay()).new_mentions == 1
    forgive(rig.logs, "payload_crashed")


async def test_an_entry_that_breaks_dedup_holds_up_no_other(rig, web, monkeypatch):
    dedup = settle.dedup

    async def fragile(conn, worker, ids):
        assert 2 not in ids
        return await dedup(conn, worker, ids)

    monkeypatch.setattr(settle, "dedup", fragile)
    rig.configure({"a": web.serve("/feed", rss(*map(post, range(5))))})
    await rig.poll()
    assert await rig.sql("SELECT id FROM stories ORDER BY id") == [(1,), (3,), (4,), (5,)]
    forgive(rig.logs, "entry_set_aside")


async def test_a_source_in_flight_is_not_dispatched_again(rig, web):
    arrived, release = asyncio.Event(), asyncio.Event()

    async def held(request):
        arrived.set()
        await release.wait()
        return rss()

    rig.configure({"a": web.serve("/feed", held)})
    async with open_pipeline(rig.runtime()) as pipeline:
        pipeline.tick()
        await arrived.wait()
        assert await pipeline.scheduler.dispatch(()) == []
        release.set()
        await pipeline.idle()
    assert len(web.log) == 1


async def test_a_backlog_pauses_fetching(rig, web, monkeypatch):
    monkeypatch.setattr(intake, "BACKLOG_BYTES", 1)
    fetched_by_then = []

    def parse(runtime, jobs):
        fetched_by_then.append(len(web.log))
        return batch.parse(runtime, jobs)

    monkeypatch.setattr(intake, "parse", parse)
    sources = {f"s{n}": web.serve(f"/{n}", rss(post(n))) for n in range(8)}
    rig.configure(sources, fetch={"concurrency": 1})
    await rig.poll()
    assert fetched_by_then[0] <= 2
    assert len(await rig.entries()) == 8


async def test_more_sources_than_may_be_in_flight_are_all_polled(rig, web, monkeypatch):
    monkeypatch.setattr("devtrends.pipeline.fetch.scheduler.MAX_IN_FLIGHT", 4)
    sources = {f"s{n}": web.serve(f"/{n}", rss()) for n in range(11)}
    rig.configure(sources, schedule={"interval": "0s"})
    await rig.poll()
    assert len(web.log) == len({seen.path for seen in web.log}) == 11


async def test_a_second_pipeline_is_refused(rig, monkeypatch):
    monkeypatch.setattr("devtrends.store.postgres.database.LOCK_PATIENCE", "1ms")
    async with open_pipeline(rig.runtime()):
        with pytest.raises(DaemonRunning):
            await rig.poll()
