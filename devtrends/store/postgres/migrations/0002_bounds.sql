ALTER TABLE fetches ADD unlisted_rejects integer NOT NULL DEFAULT 0;
ALTER TABLE fetches ADD is_spared boolean NOT NULL DEFAULT false;
UPDATE fetches SET is_spared = true
WHERE outcome = 'drift' OR starts_with(error, 'set aside: ')
   OR cardinality(rejects) > 0 AND items = 0
   OR cardinality(rejects) >= greatest(2, items)
   OR cardinality(rejects) >= greatest(3, 0.3 * (items + cardinality(rejects)));
CREATE INDEX fetches_spared ON fetches (source_id, id) WHERE is_spared;

ALTER TABLE stale_entries ADD is_rederived boolean NOT NULL DEFAULT false,
                          ADD crashes integer NOT NULL DEFAULT 0;
CREATE INDEX stale_entries_order ON stale_entries (is_rederived, entry_id);

CREATE TABLE set_aside (
    entry_id bigint UNIQUE REFERENCES entries ON DELETE CASCADE,
    fetch_id bigint UNIQUE REFERENCES fetches ON DELETE CASCADE,
    error    text NOT NULL,
    release  text NOT NULL, -- that failed: any other tries again
    CHECK ((entry_id IS NULL) <> (fetch_id IS NULL))
);
INSERT INTO set_aside (fetch_id, error, release)
SELECT id, error, '' FROM fetches WHERE is_spared AND starts_with(error, 'set aside: ');

CREATE TABLE rederivation (
    versions jsonb NOT NULL,  -- of each kind of derived data, once the pass has ended
    below_id bigint,          -- the entries still to do; null once it has ended
    done     bigint NOT NULL,
    total    bigint NOT NULL
);
