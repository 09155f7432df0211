CREATE TABLE pins (
    server_id   BLOB NOT NULL REFERENCES servers ON DELETE CASCADE,
    issuer      TEXT NOT NULL,
    subject     TEXT NOT NULL,
    digest      BLOB NOT NULL,
    tool        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    hints       TEXT NOT NULL,
    definition  TEXT,
    revision    INTEGER NOT NULL,
    PRIMARY KEY (server_id, issuer, subject, digest)
);
CREATE INDEX pins_by_revision ON pins (revision);
