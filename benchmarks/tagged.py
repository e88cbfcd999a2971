"""The stories that Lobsters' users tagged, which topics and trends learn from and are scored on."""

import json
import lzma
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def read_stories(corpus: Path) -> list[dict[str, Any]]:
    with lzma.open(corpus / "topics" / "stories.jsonl.xz") as lines:
        return [story | {"year": int(story["posted"][:4])} for story in map(json.loads, lines)]
