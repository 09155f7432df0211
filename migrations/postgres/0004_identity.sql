-- Of a token or of a subject. A subject with no issuer is revoked under every issuer.
CREATE TABLE revocations (
    id         UUID PRIMARY KEY,
    revision   BIGINT NOT NULL,
    at         TIMESTAMPTZ NOT NULL,
    token_id   TEXT,
    issuer     TEXT,
    subject    TEXT,
    -- When the token would have expired anyway, if that is known.
    expires_at TIMESTAMPTZ
);
CREATE INDEX revocations_by_revision ON revocations (revision);

-- The console's cookies and one-time links. Only the digest of each is kept.
CREATE TABLE console_secrets (
    digest     TEXT PRIMARY KEY,
    is_link    BOOLEAN NOT NULL,
    caller     TEXT NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX console_secrets_by_expiry ON console_secrets (expires_at);

-- A laptop's login, with one renewal secret for the person and one for their hooks and proxies.
CREATE TABLE logins (
    id             TEXT PRIMARY KEY,
    person_digest  TEXT NOT NULL UNIQUE,
    runtime_digest TEXT NOT NULL UNIQUE,
    caller         TEXT NOT NULL,
    token_seconds  BIGINT NOT NULL,
    -- The provider's refresh token, encrypted with a key that the database does not hold.
    provider_grant TEXT,
    next_check_at  TIMESTAMPTZ NOT NULL,
    -- A replica is asking the provider, and has until next_check_at.
    is_in_check    BOOLEAN NOT NULL DEFAULT FALSE,
    expires_at     TIMESTAMPTZ NOT NULL
);
CREATE INDEX logins_by_expiry ON logins (expires_at);
