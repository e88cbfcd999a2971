import asyncio

import pytest

from devtrends.pipeline.assembly import open_pipeline
from tests.pipeline.notify.test_watches import RELEASE
from tests.process import until

# The clock starts on a Monday, at noon.
MORNING = {"at": "07:30", "timezone": "UTC"}


async def test_it_goes_out_once_a_slot_and_never_empty(desk):
    desk.configure(digests={"d": MORNING})
    desk.post("Too early", hours=6)
    desk.post("Monday")
    assert await desk.poll() == []
    assert await desk.poll(hours=19, minutes=29) == []
    assert await desk.poll(minutes=1) == [["Monday"]]
    (notice,) = desk.notices
    assert (notice["event"], notice["digest"], notice["date"]) == ("digest", "d", "2026-03-03")
    desk.post("Polled late", hours=1)
    assert await desk.poll(minutes=1) == []
    assert await desk.poll(hours=-2) == await desk.poll(hours=2) == []
    assert await desk.poll(hours=24) == [["Polled late"]]
    assert await desk.poll(hours=24) == []


async def test_missed_slots_are_sent_as_one(desk):
    desk.configure(digests={"d": MORNING | {"days": ["tue", "wed", "thu"], "limit": 2}})
    await desk.poll()
    await desk.poll(hours=20)
    for title, score in (("First", 90), ("Second", 50), ("Third", 5)):
        desk.post(title, score=score)
    assert await desk.poll(days=4) == [["First", "Second"]]
    assert await desk.poll(days=1) == []


@pytest.mark.parametrize(("seconds", "sent"), [(1, ["Quick", "Slow"]), (61, ["Quick"])])
async def test_after_downtime_it_waits_a_minute_at_most_for_the_polls(desk, seconds, sent):
    desk.configure(digests={"d": MORNING}, watches={"w": {"query": "quick"}})
    await desk.poll()
    desk.rig.clock.advance(hours=20)
    desk.post("Quick")
    desk.post("Slow", "b")
    may_answer = asyncio.Event()

    async def answer_late(_):
        await may_answer.wait()
        return {"posts": [*desk.posts["b"].values()]}

    async def tick_until_heard(count):
        def tick():
            pipeline.tick()
            return len(desk.web.seen(desk.hook)) >= count

        await until(tick, every=0.05)

    desk.web.serve("/", answer_late, host=2)
    runtime = desk.rig.runtime()
    async with open_pipeline(runtime) as pipeline:
        await tick_until_heard(1)
        desk.rig.clock.advance(seconds=seconds)
        await tick_until_heard(1 if "Slow" in sent else 2)
        may_answer.set()
        await pipeline.idle()
    runtime.worker.close()
    assert desk.heard() == [["Quick"], sent]


async def test_an_event_is_not_sent_again_for_new_coverage(desk):
    desk.configure(digests={"d": MORNING})
    desk.post(RELEASE[0])
    await desk.poll()
    assert await desk.poll(hours=20) == [[RELEASE[0]]]
    desk.post(RELEASE[1], "b", url="http://b.test/1", score=900)
    desk.post("Other")
    assert await desk.poll(hours=24) == [["Other"]]


async def test_what_a_backfill_brought_causes_no_notice(desk):
    desk.configure()
    desk.post("Backfilled")
    await desk.poll()
    desk.configure(digests={"d": MORNING}, watches={"w": {"min_points": 9}})
    await desk.poll()
    await desk.rig.sql("UPDATE mentions SET is_backlog = true, score = 9")
    await desk.rig.sql("INSERT INTO unwatched_entries SELECT id FROM entries")
    desk.post("Polled", "b")
    assert await desk.poll(hours=20) == [["Polled"]]
