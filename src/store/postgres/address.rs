//! A database URL as connection settings, completed as libpq does from the environment and the password file.
//! No error here quotes the URL, which may hold a password.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::tls::{Checks, TlsSettings};
use crate::store::network::causes;
use crate::store::{Result, StoreError};

/// How long a broken network path goes unnoticed by a connection that waits for an answer.
const DEAD_PEER: Duration = Duration::from_secs(10);
const SOCKET_FOLDERS: &str = "/var/run/postgresql,/tmp";
const VARIABLES: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

pub struct Address {
    /// One for each host, in the order in which they are tried.
    pub hosts: Vec<Config>,
    pub tls: TlsSettings,
}

/// By libpq's names. None is empty.
struct Settings(BTreeMap<String, String>);

pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Address> {
    let mut settings = Settings::from_url(url)?;
    for (name, variable_name) in VARIABLES {
        settings.default_to(name, variable(variable_name));
    }
    let in_home =
        |file: &str| variable("HOME").map(|home| format!("{home}/{file}")).filter(|path| Path::new(path).exists());
    settings.default_to("passfile", in_home(".pgpass"));
    settings.default_to("sslcert", in_home(".postgresql/postgresql.crt"));
    settings.default_to("sslkey", in_home(".postgresql/postgresql.key"));
    if settings.0.get("sslmode").is_some_and(|mode| mode.starts_with("verify")) {
        settings.default_to("sslrootcert", in_home(".postgresql/root.crt"));
    }
    settings.default_to("user", variable("USER"));
    settings.default_to("application_name", Some("lookalike".into()));
    let (mode, tls) = settings.take_tls()?;
    let mut hosts = settings.into_hosts()?;
    for host in &mut hosts {
        host.ssl_mode(mode).tcp_user_timeout(DEAD_PEER).keepalives_idle(DEAD_PEER).keepalives_interval(DEAD_PEER);
    }
    Ok(Address { hosts, tls })
}

impl Settings {
    fn from_url(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| bad_url("write postgres://user:password@host/database"))?;
        // A password may hold a bare `?` or `/`, and an option a bare `@`.
        let is_login = |(login, _): &(&str, &str)| login.split_once('?').is_none_or(|(_, query)| !query.contains('='));
        let (login, rest) = rest.split_once('@').filter(is_login).unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (places, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<&str>, Vec<&str>) = places.split(',').map(host_and_port).unzip();
        let hosts = hosts.join(",");
        let ports = if ports.concat().is_empty() { String::new() } else { ports.join(",") };
        let given = [("user", user), ("password", password), ("dbname", database), ("host", &hosts), ("port", &ports)];
        let options = query.split_terminator('&').map(|option| option.split_once('='));
        let options: Vec<_> = options.collect::<Option<_>>().ok_or_else(|| bad_url("an option lacks its `=`"))?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let all = given.into_iter().chain(options).filter(|(_, value)| !value.is_empty());
        Ok(Self(all.map(|(name, value)| (decoded(name), decoded(value))).collect()))
    }

    fn default_to(&mut self, name: &str, value: Option<String>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.0.entry(name.to_owned()).or_insert(value);
        }
    }

    fn take_tls(&mut self) -> Result<(SslMode, TlsSettings)> {
        let roots = self.0.remove("sslrootcert");
        let (mode, checks) = match self.0.remove("sslmode").as_deref() {
            Some("disable") => (SslMode::Disable, Checks::Nothing),
            None if roots.is_some() => (SslMode::Require, Checks::IssuerAndName),
            None | Some("allow" | "prefer") => (SslMode::Prefer, Checks::Nothing),
            Some("require") if roots.is_none() => (SslMode::Require, Checks::Nothing),
            Some("require" | "verify-ca") => (SslMode::Require, Checks::Issuer),
            Some("verify-full") => (SslMode::Require, Checks::IssuerAndName),
            Some(_) => return Err(bad_url("sslmode is one of disable, prefer, require, verify-ca and verify-full")),
        };
        let client = match (self.0.remove("sslcert"), self.0.remove("sslkey")) {
            (Some(_), None) => return Err(bad_url("sslcert needs sslkey")),
            (certificate, key) => certificate.zip(key).map(|(certificate, key)| (certificate.into(), key.into())),
        };
        Ok((mode, TlsSettings { checks, roots: roots.filter(|roots| roots != "system").map(PathBuf::from), client }))
    }

    fn into_hosts(mut self) -> Result<Vec<Config>> {
        let passwords = self.0.remove("passfile").map(|file| read_passwords(Path::new(&file))).unwrap_or_default();
        let addresses = self.0.remove("hostaddr");
        let hosts = self.0.remove("host").or(addresses.clone()).unwrap_or_else(|| SOCKET_FOLDERS.into());
        let ports = self.0.remove("port").unwrap_or_default();
        let mut addresses = addresses.iter().flat_map(|all| all.split(','));
        let mut configs = Vec::new();
        for (host, port) in hosts.split(',').zip(ports.split(',').cycle()) {
            let mut own = Self(self.0.clone());
            own.default_to("host", Some(host.into()));
            own.default_to("hostaddr", addresses.next().map(Into::into));
            own.default_to("port", Some(if port.is_empty() { "5432" } else { port }.into()));
            own.default_to("password", own.password_among(&passwords));
            configs.push(own.into_config()?);
        }
        Ok(configs)
    }

    fn password_among(&self, lines: &[Vec<String>]) -> Option<String> {
        let user = self.0.get("user")?;
        let host = self.0.get("host").filter(|host| !host.starts_with('/')).map_or("localhost", String::as_str);
        let wanted = [host, self.0.get("port")?, self.0.get("dbname").unwrap_or(user), user];
        let fits = |line: &&Vec<String>| line.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        lines.iter().filter(|line| line.len() > wanted.len()).find(fits).map(|line| line[wanted.len()].clone())
    }

    fn into_config(self) -> Result<Config> {
        let quoted = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
        let text = self.0.iter().map(|(name, value)| format!("{name}='{}'", quoted(value))).join(" ");
        text.parse().map_err(|error| bad_url(causes(&error)))
    }
}

fn host_and_port(place: &str) -> (&str, &str) {
    match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => place.split_once(':').unwrap_or((place, "")),
    }
}

/// Each line's host, port, database, user and password. Like libpq, this passes over a file that others can read.
fn read_passwords(file: &Path) -> Vec<Vec<String>> {
    if file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0) {
        tracing::warn!("{} is not used, since other users can read it; `chmod 600` it", file.display());
        return Vec::new();
    }
    std::fs::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(fields)
        .collect()
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or(character)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

pub(super) fn bad_url(cause: impl ToString) -> StoreError {
    StoreError::BadOption { option: "--database-url", cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::Host;

    use super::*;

    fn hosts(url: &str, variables: &[(&str, &str)]) -> Result<Vec<Config>> {
        let variable = |name: &str| variables.iter().find(|one| one.0 == name).map(|one| one.1.to_owned());
        parse(url, variable).map(|address| address.hosts)
    }

    #[test]
    fn the_url_comes_before_the_environment() {
        let url = "postgres://me:a%40b?c'@db:6432,[::1]/shop?sslmode=require&application_name=x@y";
        let [first, second] = &hosts(url, &[("PGHOST", "other"), ("PGPASSWORD", "other")]).unwrap()[..] else {
            panic!()
        };
        assert_eq!((first.get_ssl_mode(), first.get_password()), (SslMode::Require, Some(&b"a@b?c'"[..])));
        assert_eq!((first.get_dbname(), first.get_application_name()), (Some("shop"), Some("x@y")));
        assert_eq!((first.get_hosts(), first.get_ports()), (&[Host::Tcp("db".into())][..], &[6432][..]));
        assert_eq!((second.get_hosts(), second.get_ports()), (&[Host::Tcp("::1".into())][..], &[5432][..]));
    }

    #[test]
    fn the_environment_and_the_password_file_fill_in_the_rest() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "# note\r\ndb:5432:*:me:wrong\r\ndb:*:shop:me:a\\:b\\\\\r\n*:*:*:*:last\n").unwrap();
        let variables = [
            ("PGHOST", "db,spare"),
            ("PGPORT", "6432"),
            ("PGUSER", "me"),
            ("PGPASSFILE", file.path().to_str().unwrap()),
        ];
        let passwords = || {
            let hosts = hosts("postgres:///shop", &variables).unwrap();
            hosts.iter().map(|host| host.get_password().map(<[u8]>::to_vec)).collect_vec()
        };
        assert_eq!(passwords(), [Some(b"a:b\\".to_vec()), Some(b"last".to_vec())]);
        std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o644)).unwrap();
        assert_eq!(passwords(), [None, None]);
    }

    #[test]
    fn errors_leave_out_the_password() {
        for url in ["mysql://me:secret@db", "postgres://me:secret@db:port", "postgres://me:secret@db?sslmode=on"] {
            assert!(!hosts(url, &[]).unwrap_err().to_string().contains("secret"));
        }
    }
}
