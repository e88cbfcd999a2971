-- A link's host, backwards and then a dot, so that a site and its subdomains are one range.
CREATE FUNCTION host_key(url text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT reverse('.' || lower(right(split_part(split_part(split_part(split_part(
        split_part(coalesce(url, ''), '/', 3), '?', 1), '#', 1), '@', -1), ':', 1), 255)))
$$;
CREATE INDEX stories_host ON stories (host_key(url) COLLATE "C");
CREATE INDEX stories_private ON stories (dated_at) WHERE NOT is_public;

-- Topics that the operator has given or taken away. By entry, since a story's id can change.
CREATE TABLE topic_corrections (
    entry_id bigint NOT NULL REFERENCES entries ON DELETE CASCADE,
    topic    text NOT NULL,
    is_added boolean NOT NULL,
    made_at  timestamptz NOT NULL, -- where joined stories disagree, the later holds
    PRIMARY KEY (entry_id, topic)
);
