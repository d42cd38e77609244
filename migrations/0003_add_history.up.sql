-- These tables are small, and stay on a Citus coordinator.

CREATE TABLE history (
    experiment_id bigint      NOT NULL,
    at            timestamptz NOT NULL DEFAULT clock_timestamp(),
    version       integer     NOT NULL,
    author        text        NOT NULL, -- a role, a guardrail, the configuration or an import
    reason        text        NOT NULL,
    changes       json        NOT NULL
);
CREATE INDEX history_in_order ON history (experiment_id, version);

-- The provider that each app last had, which outlasts its experiments.
CREATE TABLE apps (
    name     text PRIMARY KEY,
    provider text NOT NULL
);

CREATE TABLE deleted_experiments (
    id      bigint  PRIMARY KEY,
    version integer NOT NULL, -- another experiment of that name counts on from it
    name    text    NOT NULL
);

CREATE TABLE ended_sessions (
    id         text        PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- Each running server says every second how far behind it is.
CREATE TABLE servers (
    id      text        PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    behind  json        NOT NULL -- in nanoseconds, for each experiment whose calls it is taking
);
