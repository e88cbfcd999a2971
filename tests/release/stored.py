"""What the first release stored. test_version_1.py tells how it was made."""

import json
from pathlib import Path

import devtrends
from tests.release import offered

FOLDER = Path(__file__).with_name("version_1")
PACKAGE = Path(devtrends.__file__).parent
RECORD = json.loads((FOLDER / "offered.json").read_text(encoding="utf-8"))


async def load_database(dsn):
    """Make a bare database what the release left behind."""
    (migration,) = PACKAGE.rglob("0001_initial.sql")
    async with offered.connect(dsn) as conn:
        await conn.execute(migration.read_text(encoding="utf-8"))
        await conn.execute("DELETE FROM meta; SET session_replication_role = replica")
        for table, held in RECORD["tables"].items():
            await conn.execute(
                f"""INSERT INTO {table} OVERRIDING SYSTEM VALUE
                    SELECT * FROM json_populate_recordset(NULL::{table}, $1)""",
                json.dumps([dict(zip(held["columns"], row, strict=True)) for row in held["rows"]]),
            )
        for sequence, value in RECORD["sequences"].items():
            await conn.execute("SELECT setval($1::text, $2)", sequence, value)
