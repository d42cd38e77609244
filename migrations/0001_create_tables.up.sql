-- Every table but the first two can be sharded by experiment_id: each key holds
-- it, and there are no sequences, triggers or foreign keys.

CREATE TABLE experiments (
    id         bigint PRIMARY KEY, -- random, so a name can be used again
    name       text   NOT NULL UNIQUE,
    revision   bigint NOT NULL,    -- random, and new with each change
    definition json   NOT NULL
);

CREATE TABLE phases (
    experiment_id bigint      NOT NULL,
    number        integer     NOT NULL CONSTRAINT phases_count_from_one CHECK (number >= 1),
    started_at    timestamptz NOT NULL DEFAULT now(),
    definition    json        NOT NULL, -- as it last stood in this phase
    PRIMARY KEY (experiment_id, number)
);

-- Whoever changes an experiment's rows in the tables below locks its head first,
-- so batches commit in the order of their numbers.
CREATE TABLE heads (
    experiment_id bigint  PRIMARY KEY,
    batch         bigint  NOT NULL DEFAULT 0,
    trimmed       boolean NOT NULL DEFAULT false -- retention has removed calls
);

-- Fixed-width columns come first, widest first, so that rows need no padding.
CREATE TABLE calls (
    experiment_id    bigint   NOT NULL,
    batch            bigint   NOT NULL DEFAULT 1, -- the last that changed the row
    started_at       timestamptz,
    ttft_ms          double precision,
    first_answer_ms  double precision,
    itl_ms           double precision,
    stall_ms         double precision,
    total_ms         double precision,
    e2e_ms           double precision,
    timeout_ms       double precision,
    score            double precision,
    input_tokens     integer,
    output_tokens    integer,
    cached_tokens    integer,
    reasoning_tokens integer,
    status           integer,
    in_flight        integer,
    phase            smallint NOT NULL,
    attempt          smallint NOT NULL DEFAULT 0,
    flags            smallint NOT NULL DEFAULT 0,
    streamed         boolean  NOT NULL DEFAULT false,
    preview          boolean  NOT NULL DEFAULT false,
    noted            boolean  NOT NULL DEFAULT false,
    provisional      boolean  NOT NULL DEFAULT false, -- lost, until a late record replaces it
    crowded          boolean  NOT NULL DEFAULT false, -- one of its tag values has no stored tally
    id               text     COLLATE "C" NOT NULL,
    arm              text     NOT NULL,
    unit             text,
    ending           text     NOT NULL,
    deadline         text,
    finish_reason    text,
    source           text,
    model            text,
    tags             jsonb,
    stages           jsonb,
    history          jsonb, -- which facts came as outcomes, and in which batch
    PRIMARY KEY (id, experiment_id)
);

-- The planner takes a new experiment to have one row, and then finds any index
-- that starts with experiment_id as good as another. Each of these is partial, and
-- the key starts with id, so that only the queries meant for an index can use it.
CREATE INDEX calls_final ON calls (experiment_id, phase, batch) WHERE NOT provisional;
CREATE INDEX calls_provisional ON calls (experiment_id, phase, batch) WHERE provisional;
CREATE INDEX calls_dated ON calls (experiment_id, started_at) WHERE started_at IS NOT NULL;
CREATE INDEX calls_undated ON calls (experiment_id, batch) WHERE started_at IS NULL;
CREATE INDEX calls_slowest ON calls (experiment_id, phase, coalesce(total_ms, first_answer_ms, ttft_ms, e2e_ms)) WHERE ending = 'ok';
CREATE INDEX calls_timed_out ON calls (experiment_id, phase, started_at NULLS FIRST) WHERE ending = 'timeout';
CREATE INDEX calls_rare_tags ON calls USING gin (tags jsonb_path_ops) WHERE crowded;

CREATE TABLE open_calls (
    LIKE calls INCLUDING DEFAULTS,
    PRIMARY KEY (experiment_id, id)
);

CREATE TABLE waiting_outcomes (
    experiment_id bigint      NOT NULL,
    received_at   timestamptz NOT NULL DEFAULT now(),
    id            text        COLLATE "C" NOT NULL,
    outcome       jsonb       NOT NULL,
    PRIMARY KEY (experiment_id, id)
);
CREATE INDEX waiting_outcomes_age ON waiting_outcomes (received_at);

-- What retention leaves of a call, so that it is not counted again if it is sent again.
CREATE TABLE removed_calls (
    experiment_id bigint NOT NULL,
    id_hash       bigint NOT NULL,
    PRIMARY KEY (experiment_id, id_hash)
);

CREATE TABLE units (
    experiment_id bigint   NOT NULL,
    unit_hash     bigint   NOT NULL,
    phase         smallint NOT NULL,
    marks         bytea    NOT NULL, -- the arms and segments in which the unit was seen
    PRIMARY KEY (experiment_id, phase, unit_hash)
) WITH (fillfactor = 80);

CREATE TABLE ledgers (
    experiment_id  bigint   NOT NULL,
    phase          smallint NOT NULL,
    unfolded       bigint   NOT NULL, -- rows that the stored tallies lack
    unfolded_since timestamptz,
    ledger         jsonb    NOT NULL,
    PRIMARY KEY (experiment_id, phase)
);

CREATE TABLE tallies (
    experiment_id bigint   NOT NULL,
    phase         smallint NOT NULL,
    provisional   boolean  NOT NULL,
    segment       smallint NOT NULL, -- 0 is the whole phase; the ledger names the others
    arms          text[]   NOT NULL,
    summaries     bytea[]  NOT NULL, -- one for each arm
    timeline      bytea    NOT NULL,
    PRIMARY KEY (experiment_id, phase, provisional, segment),
    CONSTRAINT tallies_summarise_each_arm CHECK (cardinality(arms) = cardinality(summaries))
);
-- They are compact already, and compressing them would slow every read and write.
ALTER TABLE tallies ALTER summaries SET STORAGE EXTERNAL, ALTER timeline SET STORAGE EXTERNAL;

CREATE TABLE drops (
    experiment_id bigint   NOT NULL,
    records       bigint   NOT NULL,
    phase         smallint NOT NULL,
    key           text     NOT NULL, -- of a batch whose dropped records are counted
    PRIMARY KEY (experiment_id, key)
);

CREATE TABLE alerts (
    experiment_id bigint      NOT NULL,
    claimed_at    timestamptz NOT NULL DEFAULT now(),
    phase         smallint    NOT NULL,
    key           text        NOT NULL,
    PRIMARY KEY (experiment_id, phase, key)
);
