"""Ties between stories, the events that they amount to, and the operator's rulings on them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from devtrends.analysis.events.grouping import Ruling, Seat
from devtrends.analysis.events.ties import Tie
from devtrends.store.postgres.database import Connection


@dataclass(frozen=True, slots=True)
class GroupedStory:
    """A story as it is grouped now."""

    dated_at: float | None  # None once it is gone
    event_id: int | None
    seat: Seat | None


async def replace_ties(conn: Connection, story_ids: Collection[int], ties: list[Tie]) -> set[int]:
    """Returns the stories at either end of the ties that there were, or are now."""
    old = await conn.fetch(
        """DELETE FROM ties WHERE earlier_id = ANY($1::bigint[]) OR later_id = ANY($1::bigint[])
           RETURNING earlier_id, later_id""",
        list(story_ids),
    )
    if ties:
        await conn.execute(
            """INSERT INTO ties
               SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::float8[], $4::text[])""",
            *zip(*ties, strict=True),
        )
    return {id_ for row in old for id_ in row} | {id_ for tie in ties for id_ in tie[:2]}


async def ties_of(conn: Connection, story_ids: Collection[int]) -> list[Tie]:
    rows = await conn.fetch(
        """SELECT t.* FROM unnest($1::bigint[]) given, LATERAL (
               SELECT * FROM ties WHERE earlier_id = given
               UNION ALL SELECT * FROM ties WHERE later_id = given OFFSET 0) t""",
        list(story_ids),
    )
    return [Tie(*row) for row in rows]


async def grouped(conn: Connection, story_ids: Collection[int]) -> dict[int, GroupedStory]:
    """Of these stories, and of every other in their events."""
    rows = await conn.fetch(
        """WITH found (id) AS (
               SELECT unnest($1::bigint[])
               UNION
               SELECT unnest(ARRAY(SELECT story_id FROM story_events WHERE event_id = event))
               FROM (SELECT DISTINCT (SELECT event_id FROM story_events WHERE story_id = given)
                     FROM unnest($1::bigint[]) given) theirs (event)
           )
           SELECT id, (SELECT date_part('epoch', dated_at) FROM stories WHERE id = found.id),
                  event_id, other_id, reason
           FROM found
           LEFT JOIN LATERAL (SELECT * FROM story_events WHERE story_id = id LIMIT 1) v ON true""",
        list(story_ids),
    )
    return {
        id_: GroupedStory(dated_at, event_id, event_id and Seat(id_, other_id, reason))
        for id_, dated_at, event_id, other_id, reason in rows
    }


async def save_events(
    conn: Connection, before: Mapping[int, GroupedStory], events: Sequence[Sequence[Seat]]
) -> None:
    """Replace the events of the stories in `before`. Each old id follows most of its stories."""
    moves = Counter(
        (old_id, number)
        for number, event in enumerate(events)
        for seat in event
        if (old_id := before[seat.story_id].event_id)
    )
    ids: dict[int, int] = {}  # by the event's place in `events`
    heirs: dict[int, int] = {}  # by old id
    for old_id, number in sorted(moves, key=lambda move: (-moves[move], move)):
        if old_id not in heirs:
            heirs[old_id] = ids.setdefault(number, old_id)
    if unnamed := [number for number in range(len(events)) if number not in ids]:
        rows = await conn.fetch(
            "INSERT INTO events (merged_into) SELECT NULL FROM generate_series(1, $1) RETURNING id",
            len(unnamed),
        )
        ids.update(zip(unnamed, (id_ for (id_,) in rows), strict=True))
    if merged := [(old_id, heir) for old_id, heir in heirs.items() if heir != old_id]:
        await conn.executemany(
            "UPDATE events SET merged_into = $2 WHERE id = $1 OR merged_into = $1", merged
        )

    seats = {s.story_id: (ids[number], s) for number, event in enumerate(events) for s in event}
    moved = [
        i for i, old in before.items() if (old.event_id, old.seat) != seats.get(i, (None,) * 2)
    ]
    if moved:
        await conn.execute("DELETE FROM story_events WHERE story_id = ANY($1::bigint[])", moved)
    if seated := [(seats[i][0], *seats[i][1]) for i in moved if i in seats]:
        await conn.execute(
            """INSERT INTO story_events (event_id, story_id, other_id, reason)
               SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[])""",
            *zip(*seated, strict=True),
        )


# Rulings name entries, which keep their ids when stories merge and part.
_STORY = "(SELECT story_id FROM entries WHERE id = r.{})"
_STORY_ID, _OTHER_ID = _STORY.format("entry_id"), _STORY.format("other_id")


async def rulings(conn: Connection) -> list[Ruling]:
    """All of them, as each was typed by hand."""
    rows = await conn.fetch(f"SELECT {_STORY_ID}, {_OTHER_ID}, is_joined FROM event_rulings r")
    return [Ruling(*row) for row in rows if row[0] != row[1]]


async def add_rulings(conn: Connection, new: Iterable[Ruling]) -> None:
    await conn.executemany(
        """INSERT INTO event_rulings VALUES ($1, $2, $3)
           ON CONFLICT (entry_id, other_id) DO UPDATE SET is_joined = $3""",
        new,
    )


async def delete_rulings(conn: Connection, ours: Collection[int], theirs: Collection[int]) -> None:
    """Those between two sets of stories."""
    await conn.execute(
        f"""DELETE FROM event_rulings r
            WHERE {_STORY_ID} = ANY($1::bigint[]) AND {_OTHER_ID} = ANY($2::bigint[])
               OR {_STORY_ID} = ANY($2::bigint[]) AND {_OTHER_ID} = ANY($1::bigint[])""",
        list(ours),
        list(theirs),
    )
