-- Format 2. In a database of format 1, src/store/postgres/migrate.rs first makes room, and then converts the rows.

-- A row for each collection, of which `default` is 0, and whose lock is its write lock. A commit takes the next
-- version under it, so versions become visible in order and a reader that has seen one has missed none before it.
CREATE TABLE lookalike.library (
    collection bigint PRIMARY KEY,
    format integer NOT NULL,
    version bigint NOT NULL DEFAULT 0,
    images bigint NOT NULL DEFAULT 0,
    -- Whether a server without a table in memory has ever used it.
    is_searched boolean NOT NULL DEFAULT false
);
INSERT INTO lookalike.library (collection, format) VALUES (0, 2);

-- A random number for each recent commit. After a restore or a failover, versions are used again but these are not.
CREATE TABLE lookalike.commits (
    collection bigint,
    version bigint,
    nonce uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (collection, version)
);
INSERT INTO lookalike.commits (collection, version) VALUES (0, 0);

-- The collections themselves, as src/store/schema describes them. The entries that servers follow have the version of their
-- last change, and keep their row, without a value, when they are removed. The marks of eight images share a row.
CREATE TABLE lookalike.entries (
    collection bigint,
    key bytea,
    version bigint,
    value bytea,
    PRIMARY KEY (collection, key)
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON lookalike.entries (collection, version) WHERE version IS NOT NULL;

-- The four tables below are derived from the entries of `default`, by each commit. Until it `is_searched`, only
-- the images' ids and pictures are kept current.

-- Finds images by id, picture and filter. One that has left the library keeps only its number and versions.
CREATE TABLE lookalike.images (
    number bigint PRIMARY KEY,
    -- The version of the last change, and that of the last change of picture.
    version bigint NOT NULL,
    picture_version bigint NOT NULL,
    id text COLLATE "C",
    hash bytea,
    descriptors bigint[],
    -- Arrays of the texts that filters test: see src/record/terms.rs.
    label_terms jsonb,
    value_terms jsonb,
    exif_terms jsonb,
    -- False for a picture that lies in a watched folder.
    is_copied boolean
);
CREATE INDEX ON lookalike.images (version, number);
CREATE INDEX ON lookalike.images (id) WHERE id IS NOT NULL;
CREATE INDEX ON lookalike.images (hash) WHERE id IS NOT NULL;
CREATE INDEX ON lookalike.images USING gin (label_terms jsonb_path_ops, value_terms jsonb_path_ops, exif_terms jsonb_path_ops);

-- Finds the images that may be copies of a picture: see src/descriptor/fingerprint/keys.rs.
CREATE TABLE lookalike.fingerprint_keys (
    key integer NOT NULL,
    number bigint NOT NULL
);
CREATE INDEX ON lookalike.fingerprint_keys (key);
CREATE INDEX ON lookalike.fingerprint_keys (number);

-- Counting a large table is slow.
CREATE TABLE lookalike.label_counts (
    key text COLLATE "C" PRIMARY KEY,
    label text NOT NULL,
    images bigint NOT NULL
);
CREATE TABLE lookalike.descriptor_counts (
    descriptor bigint PRIMARY KEY,
    images bigint NOT NULL
);

-- An open search in parts, each with the hits that one answer added.
CREATE TABLE lookalike.searches (
    id bytea,
    first_hit bigint,
    end_hit bigint NOT NULL,
    used timestamptz NOT NULL,
    keep_seconds bigint NOT NULL,
    state bytea NOT NULL,
    collection bigint,
    PRIMARY KEY (collection, id, first_hit)
);
