//! A database URL as connection settings, with libpq's meanings of `sslmode`, `sslrootcert` and `PGPASSWORD`.
//! No error here quotes the URL, which may hold a password.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::network::causes;
use crate::store::{Result, StoreError};

/// How long a broken network path goes unnoticed by a connection that waits for an answer.
const DEAD_PEER: Duration = Duration::from_secs(10);

pub fn parse(url: &str) -> Result<(Config, MakeRustlsConnect)> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(bad_url("write postgres://user:password@host/database"));
    }
    // tokio-postgres knows neither of these two in full.
    let (place, query) = url.split_at(url.rfind('@').unwrap_or(0));
    let (host, query) = query.split_once('?').unwrap_or((query, ""));
    let mut options: Vec<&str> = query.split_terminator('&').collect();
    let mut take = |name: &str, variable: &str| {
        let given = options.extract_if(.., |option| option.starts_with(name)).last();
        let given = given.map(|option| percent_decode_str(&option[name.len()..]).decode_utf8_lossy().into_owned());
        given.or_else(|| std::env::var(variable).ok())
    };
    let mode = take("sslmode=", "PGSSLMODE");
    let roots = take("sslrootcert=", "PGSSLROOTCERT");
    let mut config: Config =
        format!("{place}{host}?{}", options.join("&")).parse().map_err(|error| bad_url(causes(&error)))?;

    let (mode, verifies) = match mode.as_deref() {
        Some("disable") => (SslMode::Disable, false),
        None if roots.is_some() => (SslMode::Require, true),
        None | Some("allow" | "prefer") => (SslMode::Prefer, false),
        Some("require") => (SslMode::Require, roots.is_some()),
        Some("verify-ca" | "verify-full") => (SslMode::Require, true),
        Some(_) => return Err(bad_url("sslmode is one of disable, prefer, require, verify-ca and verify-full")),
    };
    config.ssl_mode(mode).tcp_user_timeout(DEAD_PEER).keepalives_idle(DEAD_PEER).keepalives_interval(DEAD_PEER);
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("lookalike");
    }
    Ok((config, MakeRustlsConnect::new(tls(verifies, roots.as_deref())?)))
}

fn tls(verifies: bool, roots: Option<&str>) -> Result<ClientConfig> {
    let provider = Arc::new(crate::tls::provider());
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().map_err(bad_url)?;
    let builder = match roots {
        _ if !verifies => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(provider))),
        None | Some("system") => builder.with_platform_verifier().map_err(bad_url)?,
        Some(file) => {
            let unreadable = |error| bad_url(format!("sslrootcert {file}: {error}"));
            let certificates: Vec<_> =
                CertificateDer::pem_file_iter(file).and_then(Itertools::try_collect).map_err(unreadable)?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates);
            builder.with_root_certificates(roots)
        }
    };
    Ok(builder.with_no_client_auth())
}

fn bad_url(cause: impl ToString) -> StoreError {
    StoreError::BadOption { option: "--database-url", cause: cause.to_string() }
}

/// `prefer` and `require` encrypt without asking who answers, since most servers start with a self-signed certificate.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_options_are_taken_out_and_the_rest_is_kept() {
        let (config, _) = parse("postgres://me:a%40b?c@db:6432/shop?sslmode=require&application_name=x").unwrap();
        assert_eq!((config.get_ssl_mode(), config.get_password()), (SslMode::Require, Some(&b"a@b?c"[..])));
        assert_eq!((config.get_dbname(), config.get_application_name()), (Some("shop"), Some("x")));
    }

    #[test]
    fn errors_leave_out_the_password() {
        for url in ["mysql://me:secret@db", "postgres://me:secret@db:port", "postgres://me:secret@db?sslmode=on"] {
            assert!(!parse(url).err().unwrap().to_string().contains("secret"));
        }
    }
}
