-- The same tables as for Postgres, where the comments are.

CREATE TABLE revocations (
    id         BLOB PRIMARY KEY,
    revision   INTEGER NOT NULL,
    at         TEXT NOT NULL,
    token_id   TEXT,
    issuer     TEXT,
    subject    TEXT,
    expires_at TEXT
);
CREATE INDEX revocations_by_revision ON revocations (revision);

CREATE TABLE console_secrets (
    digest     TEXT PRIMARY KEY,
    is_link    BOOLEAN NOT NULL,
    caller     TEXT NOT NULL,
    expires_at TEXT NOT NULL
);
CREATE INDEX console_secrets_by_expiry ON console_secrets (expires_at);

CREATE TABLE logins (
    id             TEXT PRIMARY KEY,
    person_digest  TEXT NOT NULL UNIQUE,
    runtime_digest TEXT NOT NULL UNIQUE,
    caller         TEXT NOT NULL,
    token_seconds  INTEGER NOT NULL,
    provider_grant TEXT,
    next_check_at  TEXT NOT NULL,
    -- A replica is asking the provider, and has until next_check_at.
    is_in_check    BOOLEAN NOT NULL DEFAULT FALSE,
    expires_at     TEXT NOT NULL
);
CREATE INDEX logins_by_expiry ON logins (expires_at);
