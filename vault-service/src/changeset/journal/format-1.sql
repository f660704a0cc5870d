-- Format 1 of the journal. It never changes: a later format is a further script, with a test.

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Milliseconds since the Unix epoch.
    time INTEGER NOT NULL,
    user TEXT NOT NULL,
    client TEXT NOT NULL,
    tool TEXT NOT NULL,
    -- pending, done, rolling-back or failed.
    state TEXT NOT NULL
) STRICT;

CREATE INDEX unsettled_changes ON changes (id) WHERE state IN ('pending', 'rolling-back');

CREATE TABLE steps (
    change INTEGER NOT NULL,
    position INTEGER NOT NULL,
    -- folder, move, put or prune.
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    -- Where a move goes, or where in the trash a put leaves the old file.
    destination TEXT,
    -- SHA-256 of the content; NULL where there is no file.
    before BLOB,
    after BLOB,
    PRIMARY KEY (change, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE images (
    hash BLOB NOT NULL UNIQUE,
    -- An LZ4 frame. If NULL, the frame is the file images/<hash in hex>.
    content BLOB
) STRICT;

-- A write replaces a file with a new one. This tells when the first of its line was created, in nanoseconds.
CREATE TABLE births (
    inode INTEGER NOT NULL,
    time INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    PRIMARY KEY (inode, time)
) STRICT, WITHOUT ROWID;

-- The files that we put in the trash, and where each was.
CREATE TABLE trash (
    path TEXT PRIMARY KEY,
    origin TEXT NOT NULL
) STRICT, WITHOUT ROWID;
