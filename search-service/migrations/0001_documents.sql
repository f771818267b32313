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
    -- A dossier.search.v1.Document.
    body BLOB NOT NULL
);
CREATE INDEX documents_by_item ON documents (item, ordinal);
CREATE INDEX documents_by_input ON documents (root, input);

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

CREATE TABLE receipts (key TEXT PRIMARY KEY, time BIGINT NOT NULL, reply BLOB NOT NULL);
CREATE INDEX receipts_by_time ON receipts (time);
