//! What a database must offer, checked at the start so that a lack is named before any request meets it.

use super::Index;
use super::address::bad_url;
use super::pool::Connection;
use crate::store::Result;

const OLDEST_POSTGRESQL: i32 = 14;
/// It brought the iterative scans that filters need.
const OLDEST_PGVECTOR: [u32; 2] = [0, 8];

pub fn check(connection: &mut Connection, index: Index) -> Result<()> {
    let sql = "SELECT current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'),
        coalesce((SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'lookalike'),
            has_database_privilege(current_database(), 'CREATE'))";
    let row = connection.row(sql, &[])?;
    let version: i32 = row.get(0);
    let encoding: &str = row.get(1);
    if version < OLDEST_POSTGRESQL {
        return Err(bad_url(format!("the server is PostgreSQL {version}; upgrade it to {OLDEST_POSTGRESQL} or later")));
    }
    if encoding != "UTF8" {
        return Err(bad_url(format!(
            "the database's encoding is {encoding}, and ids and labels need UTF-8; create one with ENCODING 'UTF8'"
        )));
    }
    if !row.get::<_, bool>(2) {
        return Err(bad_url(
            "the role may neither create nor use the schema `lookalike`; have an administrator create it, and grant \
             USAGE and CREATE on it",
        ));
    }
    if index == Index::Postgres { check_pgvector(connection) } else { Ok(()) }
}

fn check_pgvector(connection: &mut Connection) -> Result<()> {
    let sql = "SELECT coalesce(extversion, default_version), extnamespace::regnamespace::text,
            has_schema_privilege(extnamespace, 'USAGE')
        FROM pg_available_extensions LEFT JOIN pg_extension ON extname = name WHERE name = 'vector'";
    let Some(row) = connection.query(sql, &[])?.pop() else {
        return Err(bad_url("--index postgres needs pgvector, which is not installed on the database's server"));
    };
    let version: &str = row.get(0);
    if version.split('.').map(|number| number.parse().unwrap_or(0)).lt(OLDEST_PGVECTOR) {
        return Err(bad_url(format!(
            "pgvector is {version}, and --index postgres needs 0.8; install that, and run ALTER EXTENSION vector UPDATE"
        )));
    }
    match row.get::<_, Option<&str>>(1) {
        Some(_) if row.get(2) => Ok(()),
        Some(schema) => Err(bad_url(format!("pgvector is in the schema {schema}; grant the role USAGE on that"))),
        None => connection.script("CREATE EXTENSION vector SCHEMA public").map_err(|error| {
            bad_url(format!("the role cannot add pgvector; have a superuser run CREATE EXTENSION vector ({error})"))
        }),
    }
}
