-- One row, whose lock is the library's write lock. A commit takes the next version under it, so versions become
-- visible in order and a reader that has seen one has missed none before it.
CREATE TABLE lookalike.library (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    format integer NOT NULL,
    version bigint NOT NULL DEFAULT 0,
    images bigint NOT NULL DEFAULT 0,
    -- How often a picture or its descriptors have changed: in all, and when the normalisers were last stored.
    revision bigint NOT NULL DEFAULT 0,
    fitted_revision bigint NOT NULL DEFAULT 0
);
INSERT INTO lookalike.library (format) VALUES (1);

-- A deleted image keeps its id, version and hash, and has no record.
CREATE TABLE lookalike.images (
    id text COLLATE "C" PRIMARY KEY,
    -- The version of the last change, and that of the last change of picture.
    version bigint NOT NULL,
    picture_version bigint NOT NULL,
    hash bytea NOT NULL,
    record bytea,
    descriptors bytea,
    -- Labels and metadata in the form that filters test.
    facts jsonb
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON lookalike.images (version, id);
CREATE INDEX ON lookalike.images (hash) WHERE record IS NOT NULL;
CREATE INDEX ON lookalike.images USING gin (facts jsonb_path_ops);

CREATE TABLE lookalike.settings (
    name bytea PRIMARY KEY,
    version bigint NOT NULL,
    value bytea NOT NULL
);

-- Counts that each commit keeps, because counting a large table is slow.
CREATE TABLE lookalike.labels (
    key text COLLATE "C" PRIMARY KEY,
    label text NOT NULL,
    images bigint NOT NULL
);
CREATE TABLE lookalike.descriptors (
    kind text,
    version bigint,
    images bigint NOT NULL,
    PRIMARY KEY (kind, version)
);

CREATE TABLE lookalike.searches (
    id bytea PRIMARY KEY,
    progress bigint NOT NULL,
    used timestamptz NOT NULL,
    keep_seconds bigint NOT NULL,
    state bytea NOT NULL
);
