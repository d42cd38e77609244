-- Servers of the last release may be running. A new column that is null by default
-- rewrites no row and does not disturb them, since they name the columns they use.
-- But adding it needs the table to itself for a moment.

-- This lock holds up no read or write, and makes autovacuum step aside.
LOCK TABLE open_calls, calls IN SHARE UPDATE EXCLUSIVE MODE;
-- Everyone would queue behind the next ones, so give up soon, before Postgres sees
-- a deadlock; Up tries again. Writers take the tables in this order too.
SET LOCAL lock_timeout = '400ms';

ALTER TABLE open_calls ADD COLUMN cache_write_tokens integer;
ALTER TABLE calls ADD COLUMN cache_write_tokens integer;
