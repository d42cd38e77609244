-- Servers of the last release may be running. A new column that is null by default
-- rewrites no row and does not disturb them, since they name the columns they use.
-- But adding it needs the table to itself for a moment.

-- The secret behind the hashes that join calls into turns. It has one row.
CREATE TABLE link_key (key bytea NOT NULL);
INSERT INTO link_key VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- This lock holds up no read or write, and makes autovacuum step aside.
LOCK TABLE open_calls, calls IN SHARE UPDATE EXCLUSIVE MODE;
-- Everyone would queue behind the next ones, so give up soon, before Postgres sees
-- a deadlock; Up tries again. Writers take the tables in this order too.
SET LOCAL lock_timeout = '400ms';

ALTER TABLE open_calls ADD cache_write_tokens integer, ADD request_bytes integer, ADD links bytea, ADD turn text COLLATE "C";
ALTER TABLE calls ADD cache_write_tokens integer, ADD request_bytes integer, ADD links bytea, ADD turn text COLLATE "C";
