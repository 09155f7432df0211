-- The same tables as for Postgres, where the comments are.

CREATE TABLE policy_head (
    only_row BOOLEAN PRIMARY KEY DEFAULT TRUE CHECK (only_row),
    number   INTEGER NOT NULL,
    id       BLOB NOT NULL
);
INSERT INTO policy_head (number, id) VALUES (0, randomblob(16));

CREATE TABLE revisions (
    number INTEGER PRIMARY KEY,
    id     BLOB NOT NULL
);
INSERT INTO revisions SELECT number, id FROM policy_head;

CREATE TABLE servers (
    id       BLOB PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    document TEXT NOT NULL,
    revision INTEGER NOT NULL
);
CREATE INDEX servers_by_revision ON servers (revision);

CREATE TABLE list_contents (
    digest      TEXT PRIMARY KEY,
    summary     TEXT NOT NULL,
    definitions TEXT NOT NULL
);

CREATE TABLE tool_lists (
    server_id BLOB NOT NULL REFERENCES servers ON DELETE CASCADE,
    issuer    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    digest    TEXT NOT NULL REFERENCES list_contents,
    revision  INTEGER NOT NULL,
    PRIMARY KEY (server_id, issuer, subject)
);
CREATE INDEX tool_lists_by_revision ON tool_lists (revision);
CREATE INDEX tool_lists_by_digest ON tool_lists (digest);

CREATE TABLE changes (
    id        INTEGER PRIMARY KEY,
    revision  INTEGER NOT NULL,
    at        TEXT NOT NULL,
    issuer    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    role      TEXT NOT NULL,
    action    TEXT NOT NULL,
    server_id BLOB,
    server    TEXT,
    before    TEXT,
    after     TEXT,
    reason    TEXT
);
CREATE INDEX changes_by_revision ON changes (revision);

CREATE TABLE decisions (
    id               BLOB PRIMARY KEY,
    at               TEXT NOT NULL,
    revision         INTEGER NOT NULL,
    issuer           TEXT NOT NULL,
    subject          TEXT NOT NULL,
    session_id       TEXT,
    handler          TEXT NOT NULL,
    called           TEXT NOT NULL,
    server           TEXT,
    tool             TEXT NOT NULL,
    decision         TEXT NOT NULL,
    reason           TEXT NOT NULL,
    arguments_digest BLOB NOT NULL,
    arguments        TEXT NOT NULL,
    detail           TEXT,
    success          BOOLEAN
);
