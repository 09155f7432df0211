-- The holder is empty for a pin that counts for everyone. A row with an empty tool marks the baseline.
CREATE TABLE pins (
    server_id   UUID NOT NULL REFERENCES servers ON DELETE CASCADE,
    issuer      TEXT NOT NULL,
    subject     TEXT NOT NULL,
    -- A digest of tool and fingerprint, which together can be too long for an index.
    digest      BYTEA NOT NULL,
    tool        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    hints       TEXT NOT NULL,
    -- Kept to show what a later definition changes. Null where none was seen.
    definition  TEXT,
    revision    BIGINT NOT NULL,
    PRIMARY KEY (server_id, issuer, subject, digest)
);
CREATE INDEX pins_by_revision ON pins (revision);
