CREATE TABLE approvals (
    id              UUID PRIMARY KEY,
    kind            TEXT NOT NULL,
    status          TEXT NOT NULL,
    -- A digest of everything that the approval is bound to.
    binding         BYTEA NOT NULL,
    issuer          TEXT NOT NULL,
    subject         TEXT NOT NULL,
    session_id      TEXT,
    server_id       UUID,
    created_at      TIMESTAMPTZ NOT NULL,
    expires_at      TIMESTAMPTZ NOT NULL,
    ended_at        TIMESTAMPTZ,
    -- Until then the same request finds this row. Null once its answer has been picked up.
    open_until      TIMESTAMPTZ,
    request         TEXT NOT NULL,
    -- Null once the request has ended.
    whole_arguments TEXT,
    answer          TEXT,
    -- The one call that it released.
    decision_id     UUID
);
CREATE INDEX approvals_open ON approvals (subject, binding) WHERE open_until IS NOT NULL;
CREATE INDEX approvals_by_status ON approvals (status, id);
CREATE INDEX approvals_pending ON approvals (expires_at) WHERE status = 'pending';
CREATE INDEX approvals_by_end ON approvals (ended_at);

CREATE TABLE grants (
    id                 UUID PRIMARY KEY,
    -- A digest of caller, tool, fingerprint and the server's version.
    binding            BYTEA NOT NULL,
    issuer             TEXT NOT NULL,
    subject            TEXT NOT NULL,
    session_id         TEXT,
    server_id          UUID,
    server             TEXT,
    tool               TEXT NOT NULL,
    fingerprint        TEXT,
    approval_id        UUID NOT NULL,
    granted_by_issuer  TEXT NOT NULL,
    granted_by_subject TEXT NOT NULL,
    created_at         TIMESTAMPTZ NOT NULL,
    expires_at         TIMESTAMPTZ NOT NULL
);
CREATE INDEX grants_by_caller ON grants (subject, binding);
CREATE INDEX grants_by_server ON grants (server_id);

-- What an approved decision leaves for the proxy. Its rows, one for each reading, are redeemed together.
CREATE TABLE tickets (
    decision_id UUID NOT NULL,
    binding     BYTEA NOT NULL,
    issuer      TEXT NOT NULL,
    subject     TEXT NOT NULL,
    approval_id UUID NOT NULL,
    expires_at  TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (decision_id, binding)
);
CREATE INDEX tickets_by_caller ON tickets (subject, binding);

-- Webhook messages that have not been delivered yet.
CREATE TABLE announcements (
    id       UUID PRIMARY KEY,
    payload  TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at   TIMESTAMPTZ NOT NULL
);
CREATE INDEX announcements_by_due ON announcements (due_at);
