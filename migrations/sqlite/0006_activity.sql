-- The same tables as for Postgres, where the comments are.

CREATE TABLE record_slices (
    first_id  BLOB PRIMARY KEY,
    end_id    BLOB NOT NULL,
    decisions INTEGER NOT NULL,
    check_at  TEXT,
    marks     BLOB NOT NULL
);
CREATE INDEX record_slices_to_check ON record_slices (check_at) WHERE check_at IS NOT NULL;

CREATE TABLE record_tallies (
    slice    BLOB NOT NULL REFERENCES record_slices ON DELETE CASCADE,
    hour     INTEGER NOT NULL,
    handler  TEXT NOT NULL,
    server   TEXT,
    tool     TEXT,
    decision TEXT NOT NULL,
    reason   TEXT NOT NULL,
    calls    INTEGER NOT NULL
);
CREATE INDEX record_tallies_by_slice ON record_tallies (slice);
CREATE INDEX record_tallies_by_hour ON record_tallies (hour);
