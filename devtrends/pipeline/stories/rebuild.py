"""The last stage: turn each group of entries into a story with topics, findable by search."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import xxhash

from devtrends.analysis.publishers import publisher
from devtrends.analysis.search import documents, lexemes
from devtrends.analysis.topics import Classifier
from devtrends.analysis.trends.terms import spelled_terms
from devtrends.pipeline.tasks import runs
from devtrends.pipeline.worker import Worker
from devtrends.store import stories, topic_corrections
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.story_entries import (
    StoredEntry,
    load_stories,
    main_entry,
    public_entries,
    title_and_date,
)

BATCH, BATCH_BYTES = 200, 4_000_000  # the stories and text that are in memory at once


@dataclass
class _Rebuilt:
    rows: list[stories.StoryRow] = field(default_factory=list)
    terms: list[stories.StoryTerms] = field(default_factory=list)
    added: list[stories.StoryDocument] = field(default_factory=list)
    dropped: list[tuple[int, int]] = field(default_factory=list)
    redated: list[int] = field(default_factory=list)


async def rebuild_stories(
    conn: Connection, worker: Worker, classifier: Classifier, story_ids: Iterable[int]
) -> None:
    """Rebuild these stories from their entries, and delete those that have none."""
    ids = sorted(set(story_ids))
    sizes = dict.fromkeys(ids, (0, 0)) | await stories.text_sizes(conn, ids, lexemes.MAX_BYTES)
    for batch in runs(ids, lambda story_id: sizes[story_id][1], BATCH, BATCH_BYTES):
        # Less is read of each text if one story alone overfills a batch.
        count, size = sizes[batch[0]]
        text_length = max(1, BATCH_BYTES // count) if size > BATCH_BYTES else lexemes.MAX_BYTES
        entries = await load_stories(conn, batch, text_length=text_length)
        indexed = await stories.indexed(conn, batch)
        corrections = await topic_corrections.of_stories(conn, batch)
        changes = await worker.run(_decide, classifier, entries, indexed, corrections)
        await stories.save_stories(conn, changes.rows, [i for i in batch if i not in entries])
        await stories.drop_documents(conn, changes.dropped)
        await stories.redate_documents(conn, changes.redated)
        await stories.add_documents(conn, changes.added)
        await stories.save_terms(conn, batch, changes.terms)


def _decide(
    classifier: Classifier,
    groups: Mapping[int, Sequence[StoredEntry]],
    indexed: Mapping[int, Mapping[int, datetime]],
    corrections: Mapping[int, Mapping[str, bool]],
) -> _Rebuilt:
    changes = _Rebuilt()
    kept = set()
    public = {story_id: public_entries(entries) for story_id, entries in groups.items()}
    # One kind of work at a time, so that its tables stay in the processor's cache.
    changes.rows = [
        _story(story_id, entries, public[story_id], classifier, corrections.get(story_id, {}))
        for story_id, entries in groups.items()
    ]
    changes.terms = [_terms(story, groups[story.id]) for story in changes.rows]
    for story in changes.rows:
        story_id, known = story.id, indexed.get(story.id, {})
        for title, text, is_public in _distinct_texts(groups[story_id], public[story_id]):
            digest = _digest(title, text, is_public)
            kept.add((story_id, digest))
            if digest not in known:
                document = documents.document(title, text)
                changes.added.append(
                    stories.StoryDocument(story_id, digest, story.dated_at, is_public, document)
                )
            elif known[digest] != story.dated_at:
                changes.redated.append(story_id)
    changes.dropped = [(i, d) for i, known in indexed.items() for d in known if (i, d) not in kept]
    return changes


def _story(
    story_id: int,
    entries: Sequence[StoredEntry],
    public: Sequence[StoredEntry],
    classifier: Classifier,
    corrections: Mapping[str, bool],
) -> stories.StoryRow:
    # One row serves the operator and the public, so a private entry
    # describes the story only if there is no public one.
    described = public or entries
    title, dated_at = title_and_date(described)
    url = next((entry.url for entry in described if entry.url), None)
    tags = dict.fromkeys(tag for e in described for mention in e.mentions for tag in mention.tags)
    evidence = classifier.classify(title, url or "", main_entry(described).text, tuple(tags))
    added = {topic: ["added by hand"] for topic, is_added in corrections.items() if is_added}
    evidence = added | {topic: why for topic, why in evidence.items() if topic not in corrections}
    mentions = sorted(
        (mention for entry in entries for mention in entry.mentions),
        key=lambda mention: mention.dated_at,
    )
    return stories.StoryRow(
        id=story_id,
        title=title,
        url=url,
        dated_at=dated_at,
        mentioned_at=mentions[-1].dated_at if mentions else dated_at,
        topics=list(evidence),
        evidence=evidence,
        is_public=bool(public),
        source_ids=list(dict.fromkeys(mention.source_id for mention in mentions)),
        sites=len({mention.site for mention in mentions}),
        public_sites=len({m.site for m in mentions if not m.is_private}),
    )


def _terms(story: stories.StoryRow, entries: Sequence[StoredEntry]) -> stories.StoryTerms:
    mentions = sum(len(entry.mentions) for entry in entries)
    site, terms = publisher(story.url), list(spelled_terms(story.title))
    return stories.StoryTerms(
        story.id, story.dated_at, max(1, mentions), story.is_public, site, story.topics, terms
    )


def _distinct_texts(
    entries: Sequence[StoredEntry], public: Sequence[StoredEntry]
) -> Iterator[tuple[str, str, bool]]:
    """Title, text and whether they are public, for each text and each further title, once."""
    titles, texts = {""}, {""}
    for members, is_public in ((public, True), (entries, False)):
        # By id, so that a copy arriving later leaves the documents that exist as they are.
        for entry in sorted(members, key=lambda entry: entry.id):
            if entry.text not in texts:
                texts.add(entry.text)
                titles.add(entry.title)
                yield entry.title, entry.text, is_public
            for title in (entry.title, *(mention.title for mention in entry.mentions)):
                if title not in titles:
                    titles.add(title)
                    yield title, "", is_public


def _digest(title: str, text: str, is_public: bool) -> int:
    content = f"{documents.VERSION}\0{is_public}\0{title}\0{text}".encode()
    return xxhash.xxh3_64_intdigest(content) >> 1
