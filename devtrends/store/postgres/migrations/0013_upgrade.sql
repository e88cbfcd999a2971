ALTER TABLE rederivation ADD last_old_mention bigint NOT NULL DEFAULT 0;
