CREATE TABLE approvals (
    id              BLOB PRIMARY KEY,
    kind            TEXT NOT NULL,
    status          TEXT NOT NULL,
    binding         BLOB NOT NULL,
    issuer          TEXT NOT NULL,
    subject         TEXT NOT NULL,
    session_id      TEXT,
    server_id       BLOB,
    created_at      TEXT NOT NULL,
    expires_at      TEXT NOT NULL,
    ended_at        TEXT,
    open_until      TEXT,
    request         TEXT NOT NULL,
    whole_arguments TEXT,
    answer          TEXT,
    decision_id     BLOB
);
CREATE INDEX approvals_open ON approvals (subject, binding) WHERE open_until IS NOT NULL;
CREATE INDEX approvals_by_status ON approvals (status, id);
CREATE INDEX approvals_pending ON approvals (expires_at) WHERE status = 'pending';
CREATE INDEX approvals_by_end ON approvals (ended_at);

CREATE TABLE grants (
    id                 BLOB PRIMARY KEY,
    binding            BLOB NOT NULL,
    issuer             TEXT NOT NULL,
    subject            TEXT NOT NULL,
    session_id         TEXT,
    server_id          BLOB,
    server             TEXT,
    tool               TEXT NOT NULL,
    fingerprint        TEXT,
    approval_id        BLOB NOT NULL,
    granted_by_issuer  TEXT NOT NULL,
    granted_by_subject TEXT NOT NULL,
    created_at         TEXT NOT NULL,
    expires_at         TEXT NOT NULL
);
CREATE INDEX grants_by_caller ON grants (subject, binding);
CREATE INDEX grants_by_server ON grants (server_id);

CREATE TABLE tickets (
    decision_id BLOB NOT NULL,
    binding     BLOB NOT NULL,
    issuer      TEXT NOT NULL,
    subject     TEXT NOT NULL,
    approval_id BLOB NOT NULL,
    expires_at  TEXT NOT NULL,
    PRIMARY KEY (decision_id, binding)
);
CREATE INDEX tickets_by_caller ON tickets (subject, binding);

CREATE TABLE announcements (
    id       BLOB PRIMARY KEY,
    payload  TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due_at   TEXT NOT NULL
);
CREATE INDEX announcements_by_due ON announcements (due_at);
