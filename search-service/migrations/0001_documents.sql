-- One row. A writer takes its positions from here last, so positions commit in order.
CREATE TABLE head (
    singleton BIGINT PRIMARY KEY,
    store_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    vector_position BIGINT NOT NULL,
    -- Deletions up to here have been dropped from the log.
    horizon BIGINT NOT NULL
);

CREATE TABLE documents (
    doc_id TEXT PRIMARY KEY,
    -- "{source}:{item_id}"
    item TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    -- The root and the input that it was read from; both empty if it came through the API.
    root TEXT NOT NULL,
    input TEXT NOT NULL,
    time BIGINT NOT NULL,
    size BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    -- Of the text alone, to know a renamed file; else 0.
    fingerprint BIGINT NOT NULL,
    -- A dossier.search.v1.Document.
    body BLOB NOT NULL
);
CREATE INDEX documents_by_item ON documents (item, ordinal);
CREATE INDEX documents_by_input ON documents (root, input);
CREATE INDEX documents_by_fingerprint ON documents (fingerprint) WHERE fingerprint <> 0;

-- The version of each report that the source `report` holds.
CREATE TABLE report_versions (report_id TEXT PRIMARY KEY, version BIGINT NOT NULL);

-- The latest change to each document. One that `documents` lacks is a deletion.
CREATE TABLE changes (
    position BIGINT PRIMARY KEY,
    doc_id TEXT NOT NULL UNIQUE
);

-- What each file of a root looked like when it was read.
CREATE TABLE inputs (
    root TEXT NOT NULL,
    input TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    problems BLOB NOT NULL,
    PRIMARY KEY (root, input)
);

CREATE TABLE vectors (
    model TEXT NOT NULL,
    text_key BIGINT NOT NULL,
    position BIGINT NOT NULL,
    -- A little-endian f32 scale, then one signed byte a dimension.
    vector BLOB NOT NULL,
    PRIMARY KEY (model, text_key)
);
CREATE INDEX vectors_by_position ON vectors (model, position);

-- Texts that a replica is embedding. A claim holds while the lease named after its holder does.
CREATE TABLE claims (
    model TEXT NOT NULL,
    text_key BIGINT NOT NULL,
    holder TEXT NOT NULL,
    PRIMARY KEY (model, text_key)
);

-- Work that one replica does at a time, and how far it has come.
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires BIGINT NOT NULL,
    progress TEXT NOT NULL
);

-- Roots that are read on other machines, as of their last completed push.
CREATE TABLE pushed_roots (
    root TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    files BIGINT NOT NULL,
    time BIGINT NOT NULL
);

CREATE TABLE receipts (key TEXT PRIMARY KEY, time BIGINT NOT NULL, reply BLOB NOT NULL);
CREATE INDEX receipts_by_time ON receipts (time);
