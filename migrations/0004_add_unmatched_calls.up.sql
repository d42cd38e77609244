-- A call that some of its app's experiments did not match, kept once for all of them.
-- One that finds it to be in a turn of its own copies it into calls. The table stays on a Citus coordinator.
CREATE TABLE unmatched_calls (
    LIKE calls INCLUDING DEFAULTS,
    received_at timestamptz NOT NULL DEFAULT now(),
    keys        bigint[]    NOT NULL, -- hashes by which a turn finds it
    -- Each of these has an element for each of those experiments.
    experiments bigint[]    NOT NULL,
    phases      bigint[]    NOT NULL,
    arms        text[]      NOT NULL
);
ALTER TABLE unmatched_calls DROP experiment_id, DROP phase, DROP arm;
CREATE INDEX unmatched_calls_age ON unmatched_calls (received_at);
CREATE INDEX unmatched_calls_keys ON unmatched_calls USING gin (keys) WITH (fastupdate = off);
