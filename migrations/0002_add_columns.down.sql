DROP TABLE packs, turns, link_key;
ALTER TABLE open_calls DROP cache_write_tokens, DROP request_bytes, DROP turn, DROP joined,
    DROP repeats, DROP follows, DROP asks_tool, DROP asks_response;
ALTER TABLE calls DROP cache_write_tokens, DROP request_bytes, DROP turn, DROP joined,
    DROP repeats, DROP follows, DROP asks_tool, DROP asks_response;
