-- It was backfilled, or stood undated in its source's first poll: it is not news.
ALTER TABLE mentions ADD COLUMN is_backlog boolean NOT NULL DEFAULT false;

-- How far each source's latest backfill has come.
CREATE TABLE backfills (
    source_id    integer PRIMARY KEY REFERENCES sources,
    identity     bigint NOT NULL,      -- the source's: a position means nothing at another address
    since        timestamptz NOT NULL,
    min_points   bigint NOT NULL,
    position     text DEFAULT '',      -- of the next page; null once it is done
    pages        integer NOT NULL DEFAULT 0,
    items        integer NOT NULL DEFAULT 0,
    reached      timestamptz,          -- the oldest date on the last page
    wanted_until timestamptz NOT NULL, -- the command renews this while it runs
    due_at       timestamptz,
    error        text                  -- why it waits; without due_at, why it stopped
);
