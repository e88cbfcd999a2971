"""Finds what makes a batch fail, so that one bad item holds up no other."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from devtrends.store.postgres.database import Connection, means_away

T = TypeVar("T")


async def run_or_halve(
    conn: Connection,
    batch: Sequence[T],
    work: Callable[[Sequence[T]], Awaitable[None]],
    give_up: Callable[[T, Exception], Awaitable[None]],
) -> None:
    """Inside a transaction. What a failed try wrote is rolled back, and each half is tried."""
    try:
        async with conn.transaction():
            await work(batch)
    except Exception as error:
        if means_away(conn, error):
            raise
        if len(batch) > 1:
            await run_or_halve(conn, batch[: len(batch) // 2], work, give_up)
            await run_or_halve(conn, batch[len(batch) // 2 :], work, give_up)
        else:
            await give_up(batch[0], error)
