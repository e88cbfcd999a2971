ALTER TABLE fetches ADD unlisted_rejects integer NOT NULL DEFAULT 0;
