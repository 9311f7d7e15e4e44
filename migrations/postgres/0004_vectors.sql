-- Only `--index postgres` applies this, so other servers need no extension. The server has made sure of pgvector.

-- Derived from lookalike.images, which it follows. The partitions may be foreign tables, so it has no key or index.
CREATE TABLE lookalike.vectors (
    number bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    label_terms jsonb NOT NULL,
    value_terms jsonb NOT NULL,
    exif_terms jsonb NOT NULL,
    classic halfvec,
    regions halfvec,
    mth halfvec,
    layout halfvec,
    neural halfvec
) PARTITION BY HASH (number);

CREATE TABLE lookalike.vector_state (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    partitions text[] NOT NULL,
    probes integer NOT NULL,
    -- The last change that lookalike.vectors has taken in.
    version bigint NOT NULL DEFAULT 0,
    number bigint NOT NULL DEFAULT -1,
    -- The normalisers of its rows, and the library's revision and size when they were adopted.
    fit bytea,
    revision bigint NOT NULL DEFAULT -1,
    images bigint NOT NULL DEFAULT 0,
    -- While rows are being rewritten, the last number done; while indexes are being built, how many are done.
    rewritten bigint,
    built integer
);

-- Runs statements, each in its own transaction, on the foreign server of a partition.
CREATE PROCEDURE lookalike.run_on(server text, statements text[]) LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    IF 'lookalike' = ANY (dblink_get_connections()) THEN
        PERFORM dblink_disconnect('lookalike');
    END IF;
    PERFORM dblink_connect('lookalike', server);
    FOREACH statement IN ARRAY statements LOOP
        PERFORM dblink_exec('lookalike', statement);
    END LOOP;
    PERFORM dblink_disconnect('lookalike');
END $$;

-- Makes an empty partition for each entry: on the postgres_fdw server of that name, or here for NULL. The running
-- servers then fill them. `probes` is the number of an index's lists that a search reads.
CREATE PROCEDURE lookalike.partition_vectors(servers text[], probes integer DEFAULT 24) LANGUAGE plpgsql AS $$
DECLARE
    names text[] := '{}';
    name text;
    server text;
    definition text;
    setup text[];
    statement text;
    setting text[];
    old record;
    -- postgres_fdw names a type with the schema that it has here, so a shard needs it in the same one.
    vector_schema regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'vector');
BEGIN
    -- The lock under which servers fill the table.
    PERFORM pg_advisory_xact_lock(1819242347, 3);
    FOR old IN SELECT oid::regclass AS name, relkind FROM pg_class JOIN pg_inherits ON inhrelid = oid
        WHERE inhparent = 'lookalike.vectors'::regclass
    LOOP
        EXECUTE format('DROP %s TABLE %s', CASE old.relkind WHEN 'f' THEN 'FOREIGN' END, old.name);
    END LOOP;
    FOREACH server IN ARRAY servers LOOP
        name := 'vectors_' || cardinality(names);
        definition := format('TABLE lookalike.%I PARTITION OF lookalike.vectors FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
            name, cardinality(servers), cardinality(names));
        names := names || name;
        setup := ARRAY[
            format('ALTER TABLE lookalike.%I ADD PRIMARY KEY (number), SET (toast_tuple_target = 8160)', name),
            format('CREATE INDEX ON lookalike.%I USING gin '
                '(label_terms jsonb_path_ops, value_terms jsonb_path_ops, exif_terms jsonb_path_ops)', name)];
        IF server IS NULL THEN
            FOREACH statement IN ARRAY ('CREATE ' || definition) || setup LOOP
                EXECUTE statement;
            END LOOP;
            CONTINUE;
        END IF;
        SET LOCAL client_min_messages = warning;
        CREATE EXTENSION IF NOT EXISTS dblink SCHEMA public;
        FOREACH setting SLICE 1 IN ARRAY ARRAY[
            ['extensions', 'vector'], ['async_capable', 'true'], ['batch_size', '500'], ['fetch_size', '1100'],
            ['options', format('-c ivfflat.iterative_scan=relaxed_order -c ivfflat.probes=%s -c jit=off', probes)]]
        LOOP
            EXECUTE format('ALTER SERVER %I OPTIONS (%s %I %L)', server,
                (SELECT coalesce(min('SET'), 'ADD') FROM pg_foreign_server, pg_options_to_table(srvoptions)
                    WHERE srvname = server AND option_name = setting[1]),
                setting[1], setting[2]);
        END LOOP;
        CALL lookalike.run_on(server, ARRAY[
            'CREATE SCHEMA IF NOT EXISTS lookalike',
            format('CREATE EXTENSION IF NOT EXISTS vector SCHEMA %s', vector_schema),
            format('DROP TABLE IF EXISTS lookalike.%I', name),
            format('CREATE TABLE lookalike.%I (number bigint, id text COLLATE "C" NOT NULL, '
                'label_terms jsonb NOT NULL, value_terms jsonb NOT NULL, exif_terms jsonb NOT NULL, classic halfvec, '
                'regions halfvec, mth halfvec, layout halfvec, neural halfvec)', name)] || setup);
        EXECUTE format('CREATE FOREIGN %s SERVER %I', definition, server);
    END LOOP;
    DELETE FROM lookalike.vector_state;
    INSERT INTO lookalike.vector_state (partitions, probes) VALUES (names, probes);
END $$;
