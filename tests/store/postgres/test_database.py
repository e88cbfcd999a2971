import asyncio

import pytest


@pytest.mark.parametrize("turns", range(8))
async def test_a_lock_lost_while_it_is_being_left_does_not_outlast_it(db, monkeypatch, turns):
    holders = []
    guard = db._guard_lock
    monkeypatch.setattr(db, "_guard_lock", lambda conn: (holders.append(conn), guard(conn))[1])
    async with db.daemon_lock():
        await asyncio.sleep(0.001)
        holders[0].terminate()
        for _ in range(turns):  # leave at each step of the guard's waking
            await asyncio.sleep(0)
    for _ in range(10):
        await asyncio.sleep(0)
    async with db.connect() as conn:
        assert await conn.fetchval("SELECT 1") == 1
