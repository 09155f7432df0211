-- A client's notice that it has given a request up, for the replica that is holding that request.
CREATE TABLE cancellations (
    -- Of caller, server, session and request id.
    digest     BLOB PRIMARY KEY,
    expires_at TEXT NOT NULL
);
