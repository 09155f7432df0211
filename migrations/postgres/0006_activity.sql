-- Summaries of the record, made in the background so that a decision costs one insert and no more.

-- The decisions with first_id <= id < end_id. Each slice starts where the one before it ends.
CREATE TABLE record_slices (
    first_id  UUID PRIMARY KEY,
    end_id    UUID NOT NULL,
    decisions BIGINT NOT NULL,
    -- When to look for decisions that were committed late. Null once none can be expected.
    check_at  TIMESTAMPTZ,
    -- A short hash of each value that a search can find here.
    marks     BYTEA NOT NULL
);
CREATE INDEX record_slices_to_check ON record_slices (check_at) WHERE check_at IS NOT NULL;

-- The tool is null for the calls that only the chart counts. Hours are counted from 1970.
CREATE TABLE record_tallies (
    slice    UUID NOT NULL REFERENCES record_slices ON DELETE CASCADE,
    hour     BIGINT NOT NULL,
    handler  TEXT NOT NULL,
    server   TEXT,
    tool     TEXT,
    decision TEXT NOT NULL,
    reason   TEXT NOT NULL,
    calls    BIGINT NOT NULL
);
CREATE INDEX record_tallies_by_slice ON record_tallies (slice);
CREATE INDEX record_tallies_by_hour ON record_tallies (hour);
