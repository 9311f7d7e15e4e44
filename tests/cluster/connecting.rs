//! Databases as administrators set them up: whatever psql connects to works, and what is lacking is named.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::relay::{Mode, Relay};
use crate::support::pictures::png;
use crate::support::server::{Server, wait_until};
use crate::support::services::{Database, sql, variable};
use crate::{MEMORY, PGVECTOR, POSTGRES, fill};

fn at(database: &Database, url: &str) -> Server {
    let mut server = Server::at(database.options());
    server.storage[1] = url.to_owned();
    server
}

fn refusal(database: &Database, url: &str, options: &[&str]) -> String {
    at(database, url).try_run(options).unwrap_err()
}

/// The host and port.
fn place(url: &str) -> &str {
    url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:")).unwrap()
}

/// A role without any right, and its URL.
fn plain_role(database: &Database) -> (String, String) {
    let role = format!("role_{}", database.name);
    sql(&database.url, &format!("CREATE ROLE {role} LOGIN PASSWORD 'plain'")).unwrap();
    let url = format!("postgres://{role}:plain@{}/{}", place(&database.url), database.name);
    (role, url)
}

/// PostgreSQL's own folder, whose settings are put back when this is dropped.
struct Installation {
    folder: PathBuf,
    rules: String,
}

impl Installation {
    fn new() -> Self {
        let folder = Path::new(&variable("LOOKALIKE_TEST_CERTIFICATE")).parent().unwrap().to_owned();
        Self { rules: std::fs::read_to_string(folder.join("pg_hba.conf")).unwrap(), folder }
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    fn openssl(&self, arguments: &str) {
        let output = Command::new("openssl").args(arguments.split(' ')).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn set(&self, setting: &str, value: &str) {
        let admin = variable("LOOKALIKE_TEST_DATABASE_URL");
        sql(&admin, &format!("ALTER SYSTEM SET {setting} = '{value}'")).unwrap();
        sql(&admin, "SELECT pg_reload_conf()").unwrap();
        wait_until("it is in force", || (sql(&admin, &format!("SHOW {setting}")).unwrap() == [value]).then_some(()));
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        std::fs::write(self.path("pg_hba.conf"), &self.rules).unwrap();
        self.set("ssl_ca_file", "");
        self.set("ssl_cert_file", "server.crt");
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn the_certificates_of_the_manual_work_and_others_are_refused() {
    let _alone = POSTGRES.write();
    let database = Database::create();
    let postgres = Installation::new();
    let new_key = "-newkey rsa:2048 -noenc -keyout";
    postgres.openssl(&format!("req -x509 {new_key} root.key -subj /CN=root -out root.crt"));
    postgres.openssl(&format!("req -x509 {new_key} false.key -subj /CN=root -out false.crt"));
    postgres.openssl("req -x509 -key server.key -subj /CN=127.0.0.1 -out self.crt");
    let version_1 = "req -x509v1 -config /dev/null -CA root.crt -CAkey root.key";
    postgres.openssl(&format!("{version_1} -key server.key -subj /CN=db.example -out old.crt"));
    let url = |query: &str| format!("{}?{}", database.url, query.replace('~', &postgres.path("")));

    postgres.set("ssl_cert_file", "self.crt");
    at(&database, &url("sslmode=verify-full&sslrootcert=~self.crt")).run(MEMORY);
    assert!(refusal(&database, &url("sslmode=require&sslrootcert=~root.crt"), MEMORY).contains("certificate"));

    postgres.set("ssl_cert_file", "old.crt");
    for query in ["", "sslmode=require", "sslmode=verify-ca&sslrootcert=~root.crt"] {
        at(&database, &url(query)).run(MEMORY);
    }
    let by_name = url("sslmode=verify-full&sslrootcert=~root.crt&host=db.example&hostaddr=127.0.0.1");
    at(&database, &by_name).run(MEMORY);
    for query in ["sslmode=verify-full&sslrootcert=~root.crt", "sslmode=verify-ca&sslrootcert=~false.crt"] {
        assert!(refusal(&database, &url(query), MEMORY).contains("certificate"));
    }

    let (role, _) = plain_role(&database);
    sql(&database.url, &format!("ALTER ROLE {role} SUPERUSER")).unwrap();
    postgres.openssl(&format!("{version_1} {new_key} client.key -subj /CN={role} -out client.crt"));
    let rules = format!("hostssl all {role} 127.0.0.1/32 cert\n{}", postgres.rules);
    std::fs::write(postgres.path("pg_hba.conf"), rules).unwrap();
    postgres.set("ssl_ca_file", "root.crt");
    at(&database, &url(&format!("user={role}&sslcert=~client.crt&sslkey=~client.key"))).run(MEMORY);
    assert!(refusal(&database, &url(&format!("user={role}")), MEMORY).contains("client certificate"));
}

#[test]
#[ignore = "needs .ci/services"]
fn the_environment_and_the_password_file_stand_in_for_the_url() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let mut server = at(&database, &format!("postgres:///{}", database.name));
    let (host, port) = place(&database.url).split_once(':').unwrap();
    let login = database.url.split(['/', '@']).nth(2).unwrap();
    let file = server.scratch.path().join(".pgpass");
    std::fs::write(&file, format!("{host}:{port}:*:{login}\n")).unwrap();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o600)).unwrap();
    let home = server.scratch.path().to_str().unwrap().to_owned();
    let variables = [("PGHOST", host), ("PGPORT", port), ("PGUSER", "lookalike"), ("HOME", &home)];
    server.variables.extend(variables.map(|(name, value)| (name, value.to_owned())));
    server.run(MEMORY);
    server.put("a", &png(1, 1)).ok();
}

#[test]
#[ignore = "needs .ci/services"]
fn a_silent_first_host_is_passed_over() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let silent = Relay::to(&database.url);
    silent.set(Mode::Silent);
    let both = format!("{},{}", place(&silent.url), place(&database.url));
    let mut server = at(&database, &database.url.replace(place(&database.url), &both));
    server.run(MEMORY);
    server.put("a", &png(1, 1)).ok();
}

#[test]
#[ignore = "needs .ci/services"]
fn a_plain_role_is_told_what_it_lacks_and_then_works_in_what_an_administrator_made() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let (role, url) = plain_role(&database);
    let as_admin = |statements: String| drop(sql(&database.url, &statements).unwrap());
    assert!(refusal(&database, &url, PGVECTOR).contains("schema `lookalike`"));
    as_admin(format!("CREATE SCHEMA lookalike AUTHORIZATION {role}; ALTER ROLE {role} SET statement_timeout = '20ms'"));
    assert!(refusal(&database, &url, PGVECTOR).contains("CREATE EXTENSION vector"));
    as_admin("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions".into());
    assert!(refusal(&database, &url, PGVECTOR).contains("schema extensions"));
    let set_version = |version| format!("UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'vector'");
    as_admin(format!("GRANT USAGE ON SCHEMA extensions TO {role}; {}", set_version("0.7.4")));
    assert!(refusal(&database, &url, PGVECTOR).contains("pgvector is 0.7.4"));
    as_admin(set_version("0.10.0"));

    let mut server = at(&database, &url);
    server.run(PGVECTOR);
    fill(&server, 4, 30);
    assert_eq!(server.ranking("c0/0.png", "classic").len(), 119);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            as_admin("BEGIN; LOCK TABLE lookalike.library IN EXCLUSIVE MODE; SELECT pg_sleep(1); COMMIT".into())
        });
        for seed in 0..20 {
            server.put(&seed.to_string(), &png(9, seed)).ok();
        }
    });
}

#[test]
#[ignore = "needs .ci/services"]
fn another_encoding_is_refused_by_name() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let admin = variable("LOOKALIKE_TEST_DATABASE_URL");
    sql(&admin, &format!("DROP DATABASE {}", database.name)).unwrap();
    sql(&admin, &format!("CREATE DATABASE {} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0", database.name)).unwrap();
    assert!(refusal(&database, &database.url, MEMORY).contains("LATIN1"));
}
