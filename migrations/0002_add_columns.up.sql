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

ALTER TABLE open_calls ADD cache_write_tokens integer, ADD request_bytes integer, ADD turn text, ADD joined text,
    ADD repeats bigint, ADD follows bigint, ADD asks_tool bigint, ADD asks_response bigint;
ALTER TABLE calls ADD cache_write_tokens integer, ADD request_bytes integer, ADD turn text, ADD joined text,
    ADD repeats bigint, ADD follows bigint, ADD asks_tool bigint, ADD asks_response bigint;

-- The record of each turn whose calls have its id in "joined". Any other call is a turn
-- by itself. Its id is its first call's. In tallies, 64 is added to the segment for such
-- calls, and 128 for their turns.
CREATE TABLE turns (
    LIKE calls INCLUDING DEFAULTS,
    ended_at    timestamptz,
    open_until  timestamptz, -- null once it has closed
    retry_ms    double precision NOT NULL,
    tool_ms     double precision NOT NULL,
    extra_calls smallint NOT NULL,
    retries     smallint NOT NULL,
    mixed       boolean  NOT NULL, -- its calls are in more than one arm
    at_limit    boolean  NOT NULL,
    failed      boolean  NOT NULL, -- one of its calls did, so a retry may join it
    call_ids    text[]   NOT NULL,
    keys        bigint[] NOT NULL, -- hashes by which a call or an outcome finds it
    PRIMARY KEY (id, experiment_id)
);
CREATE INDEX turns_final ON turns (experiment_id, phase, batch) WHERE NOT provisional;
CREATE INDEX turns_provisional ON turns (experiment_id, phase, batch) WHERE provisional;
CREATE INDEX turns_open ON turns (experiment_id, open_until) WHERE open_until IS NOT NULL;
CREATE INDEX turns_dated ON turns (experiment_id, started_at) WHERE started_at IS NOT NULL;
CREATE INDEX turns_failed ON turns (experiment_id, ended_at) WHERE failed;
CREATE INDEX turns_slowest ON turns (experiment_id, phase, total_ms DESC NULLS LAST) WHERE extra_calls > 0;
-- Every search would have to read through a list of pending entries.
CREATE INDEX turns_keys ON turns USING gin (keys) WITH (fastupdate = off);

-- The rows that a phase's final tallies hold, a few hundred to a pack, for filters to fold.
CREATE TABLE packs (
    experiment_id bigint   NOT NULL,
    batch         bigint   NOT NULL,
    segments      bigint   NOT NULL, -- a bit for each that any of its rows is in
    first_start   timestamptz,
    last_start    timestamptz,
    phase         smallint NOT NULL,
    of_turns      boolean  NOT NULL,
    data          bytea    NOT NULL
);
CREATE INDEX packs_in_order ON packs (experiment_id, phase, first_start);
ALTER TABLE packs ALTER data SET STORAGE EXTERNAL;
