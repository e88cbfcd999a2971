ALTER TABLE outbox
    ADD channel    text NOT NULL DEFAULT 'alerts.webhook',
    ADD paragraphs jsonb,
    ADD sent       integer NOT NULL DEFAULT 0,
    ADD rejections integer NOT NULL DEFAULT 0,
    ADD error      text,
    ADD not_before timestamptz,
    ADD created_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX outbox_channel ON outbox (channel, id);

CREATE TABLE senders (
    id            integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind          text NOT NULL CHECK (kind IN ('watch', 'digest')),
    name          text NOT NULL,
    settings_hash bigint,
    since         timestamptz NOT NULL,
    by_event      boolean NOT NULL,
    terms         jsonb NOT NULL DEFAULT '{}',
    UNIQUE (kind, name)
);

CREATE TABLE told (
    entry_id  bigint NOT NULL,
    sender_id integer NOT NULL REFERENCES senders ON DELETE CASCADE,
    url_hash  bytea NOT NULL,
    told_at   timestamptz NOT NULL,
    PRIMARY KEY (entry_id, sender_id)
);
CREATE INDEX told_url ON told (url_hash);

CREATE TABLE unwatched_entries (
    entry_id bigint PRIMARY KEY
);

CREATE TABLE digests (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text NOT NULL,
    slot      date,
    slot_at   timestamptz,
    since     timestamptz NOT NULL,
    made_at   timestamptz NOT NULL,
    story_ids bigint[] NOT NULL,
    UNIQUE (name, slot)
);
