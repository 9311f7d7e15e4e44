//! A fresh database and bucket prefix on the PostgreSQL and S3 that `.ci/services` starts.

use tokio_postgres::{NoTls, SimpleQueryMessage};

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run the tests through .ci/services"))
}

/// Runs statements, and returns the first column of their rows.
pub fn sql(url: &str, statements: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (client, socket) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(socket);
        let first =
            |message| if let SimpleQueryMessage::Row(row) = message { row.get(0).map(Into::into) } else { None };
        Ok(client.simple_query(statements).await?.into_iter().filter_map(first).collect())
    })
}

/// Dropped with this value.
pub struct Database {
    pub name: String,
    pub url: String,
}

impl Database {
    pub fn create() -> Self {
        let (admin, name) = (variable("LOOKALIKE_TEST_DATABASE_URL"), format!("test_{:x}", fastrand::u64(..)));
        sql(&admin, &format!("CREATE DATABASE {name}")).unwrap();
        Self { url: format!("{}/{name}", admin.rsplit_once('/').unwrap().0), name }
    }

    /// The options for a library in this database.
    pub fn options(&self) -> Vec<String> {
        let blobs = format!("{}/{}", variable("LOOKALIKE_TEST_BLOBS"), self.name);
        vec!["--database-url".into(), self.url.clone(), "--blobs".into(), blobs]
    }

    pub fn bucket(&self) -> std::sync::Arc<dyn lookalike::store::Blobs> {
        lookalike::store::bucket::open(&self.options()[3]).unwrap()
    }

    /// Each table's rows as text, in which the printable bytes of a `bytea` stand as they are.
    pub fn tables(&self) -> Vec<(String, Vec<u8>)> {
        let names = sql(&self.url, "SELECT tablename FROM pg_tables WHERE schemaname = 'lookalike'").unwrap();
        let rows = |name: &String| format!("SET bytea_output = escape; SELECT row::text FROM lookalike.{name} AS row");
        names.iter().map(|name| (name.clone(), sql(&self.url, &rows(name)).unwrap().concat().into())).collect()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = sql(&variable("LOOKALIKE_TEST_DATABASE_URL"), &format!("DROP DATABASE {} (FORCE)", self.name));
    }
}
