ALTER TABLE sources ADD COLUMN error_since timestamptz;
