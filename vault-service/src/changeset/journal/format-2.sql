-- With a base, an image is the base's first `head` bytes, then its own content, then the base's last `tail` bytes.
ALTER TABLE images ADD COLUMN base BLOB;
ALTER TABLE images ADD COLUMN head INTEGER NOT NULL DEFAULT 0;
ALTER TABLE images ADD COLUMN tail INTEGER NOT NULL DEFAULT 0;
-- How many bases lie beneath it.
ALTER TABLE images ADD COLUMN depth INTEGER NOT NULL DEFAULT 0;

-- Whether the step took content out of the vault, so that `before` may be its only copy.
ALTER TABLE steps ADD COLUMN destroys INTEGER NOT NULL DEFAULT 0;
UPDATE steps SET destroys = 1 WHERE before NOT NULL AND (kind = 'put' OR destination GLOB '.trash/*');

-- Some of its steps were erased by `vaultgate vault forget`.
ALTER TABLE changes ADD COLUMN is_partial INTEGER NOT NULL DEFAULT 0;

CREATE INDEX steps_by_path ON steps (path, change);
CREATE INDEX steps_by_destination ON steps (destination, change) WHERE destination NOT NULL;
