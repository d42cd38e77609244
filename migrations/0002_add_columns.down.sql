ALTER TABLE open_calls DROP COLUMN cache_write_tokens;
ALTER TABLE calls DROP COLUMN cache_write_tokens;
