-- Finds the best of a long period without reading all of it.
CREATE INDEX mentions_scored ON mentions (source_id, score DESC, first_seen_at)
    INCLUDE (published_at, entry_id) WHERE score > 0;
CREATE INDEX stories_carried ON stories (sites DESC, mentioned_at DESC) WHERE sites > 1;

-- An entry that outlived its story's lowest one keeps that id, from which feeds derive theirs.
CREATE TABLE feed_ids (
    entry_id bigint PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    number   bigint NOT NULL
);
CREATE INDEX feed_ids_number ON feed_ids (number);
