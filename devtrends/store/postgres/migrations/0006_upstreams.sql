ALTER TABLE sources
    ADD COLUMN last_item_at timestamptz,
    ADD COLUMN dormant_at timestamptz,
    ADD COLUMN affordable_at timestamptz;
