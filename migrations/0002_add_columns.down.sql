ALTER TABLE open_calls DROP cache_write_tokens, DROP request_bytes, DROP links, DROP turn;
ALTER TABLE calls DROP cache_write_tokens, DROP request_bytes, DROP links, DROP turn;
DROP TABLE link_key;
