"""The last stage: turn each group of entries into a story with topics, findable by search."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import xxhash

from devtrends.analysis.search import documents, lexemes
from devtrends.analysis.topics import Classifier
from devtrends.pipeline.worker import Worker
from devtrends.store import stories
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import Item
from devtrends.store.queries.story_entries import load_stories, main_text, public_parts
from devtrends.store.queries.trends import index_terms

BATCH = 200  # stories whose texts are in memory at once


@dataclass
class _Changes:
    rows: list[Item] = field(default_factory=list)
    added: list[stories.StoryDocument] = field(default_factory=list)
    dropped: list[tuple[int, int]] = field(default_factory=list)
    redated: list[int] = field(default_factory=list)


async def classify(
    conn: Connection, worker: Worker, classifier: Classifier, story_ids: Iterable[int]
) -> None:
    """Rebuild these stories from their entries, and delete those that have none."""
    ids = sorted(set(story_ids))
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        entries = await load_stories(conn, batch, text_length=lexemes.MAX_BYTES)
        indexed = await stories.indexed(conn, batch)
        changes = await worker.run(_decide, classifier, entries, indexed)
        await stories.save_stories(conn, changes.rows, [i for i in batch if i not in entries])
        await stories.drop_documents(conn, changes.dropped)
        await stories.redate_documents(conn, changes.redated)
        await stories.add_documents(conn, changes.added)
        await index_terms(conn, batch)


def _decide(
    classifier: Classifier,
    groups: Mapping[int, Sequence[Item]],
    indexed: Mapping[int, Mapping[int, datetime]],
) -> _Changes:
    changes = _Changes()
    kept = set()
    for story_id, entries in groups.items():
        public = public_parts(entries)
        story = _story(story_id, entries, public, classifier)
        changes.rows.append(story)
        known = indexed.get(story_id, {})
        for title, text, is_public in _distinct_texts(entries, public):
            digest = _digest(title, text, is_public)
            kept.add((story_id, digest))
            if digest not in known:
                document = documents.document(title, text)
                changes.added.append(
                    stories.StoryDocument(story_id, digest, story["dated_at"], is_public, document)
                )
            elif known[digest] != story["dated_at"]:
                changes.redated.append(story_id)
    changes.dropped = [(i, d) for i, known in indexed.items() for d in known if (i, d) not in kept]
    return changes


def _story(
    story_id: int, entries: Sequence[Item], public: Sequence[Item], classifier: Classifier
) -> Item:
    # One row serves the operator and the public, so private parts describe it only when alone.
    face = public or entries
    title = next((entry["title"] for entry in face if entry["title"]), "")
    url = next((entry["url"] for entry in face if entry["url"]), None)
    tags = dict.fromkeys(tag for e in face for mention in e["mentions"] for tag in mention["tags"])
    evidence = classifier.classify(title, url or "", main_text(face), tuple(tags))
    mentions = sorted(
        (mention for entry in entries for mention in entry["mentions"]),
        key=lambda mention: mention["dated_at"],
    )
    dated_at = min(entry["dated_at"] for entry in face)
    return {
        "id": story_id,
        "title": title,
        "url": url,
        "dated_at": dated_at,
        "mentioned_at": mentions[-1]["dated_at"] if mentions else dated_at,
        "topics": list(evidence),
        "evidence": evidence,
        "is_public": bool(public),
        "source_ids": list(dict.fromkeys(mention["source_id"] for mention in mentions)),
        "sites": len({mention["site"] for mention in mentions}),
        "public_sites": len({m["site"] for m in mentions if not m["is_private"]}),
    }


def _distinct_texts(
    entries: Sequence[Item], public: Sequence[Item]
) -> Iterator[tuple[str, str, bool]]:
    """Title, text and whether they are public, for each text and each further title, once."""
    titles, texts = {""}, {""}
    for parts, is_public in ((public, True), (entries, False)):
        # By id, so that a copy arriving later leaves the documents that exist as they are.
        for entry in sorted(parts, key=lambda entry: entry["id"]):
            if entry["text"] not in texts:
                texts.add(entry["text"])
                titles.add(entry["title"])
                yield entry["title"], entry["text"], is_public
            for title in (entry["title"], *(mention["title"] for mention in entry["mentions"])):
                if title not in titles:
                    titles.add(title)
                    yield title, "", is_public


def _digest(title: str, text: str, is_public: bool) -> int:
    content = f"{documents.VERSION}\0{is_public}\0{title}\0{text}".encode()
    return xxhash.xxh3_64_intdigest(content) >> 1
