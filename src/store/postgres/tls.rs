//! TLS to a database, which accepts the certificates that psql does.
//!
//! rustls keeps to the rules of the public web. PostgreSQL's own manual makes certificates that break them: of version 1,
//! trusted by themselves, or with the host only in their common name.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

use super::address::bad_url;
use crate::store::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// Encrypts without asking who answers, since most servers start with a self-signed certificate.
    Nothing,
    Issuer,
    IssuerAndName,
}

pub struct TlsSettings {
    pub checks: Checks,
    /// `None` stands for the system's, with which the name is always checked.
    pub roots: Option<PathBuf>,
    /// The files of this side's certificate and key.
    pub client: Option<(PathBuf, PathBuf)>,
}

impl TlsSettings {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(crate::tls::provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(bad_url)?;
        let verifier =
            |roots| Verifier { checks: self.checks, roots, algorithms: provider.signature_verification_algorithms };
        let verifier = match (self.checks, &self.roots) {
            (Checks::Nothing, _) => Some(verifier(Vec::new())),
            (_, Some(file)) => Some(verifier(read_certificates("sslrootcert", file)?)),
            (_, None) => None,
        };
        let builder = match verifier {
            Some(verifier) => builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)),
            None => builder.with_platform_verifier().map_err(bad_url)?,
        };
        Ok(match &self.client {
            Some((certificate, key)) => {
                builder.with_client_cert_resolver(Arc::new(identity(&provider, certificate, key)?))
            }
            None => builder.with_no_client_auth(),
        })
    }
}

fn read_certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unreadable = |cause: &dyn std::fmt::Display| bad_url(format!("{option} {}: {cause}", file.display()));
    let all: Vec<_> =
        CertificateDer::pem_file_iter(file).and_then(Itertools::try_collect).map_err(|error| unreadable(&error))?;
    if all.is_empty() { Err(unreadable(&"it holds no certificate in PEM")) } else { Ok(all) }
}

fn identity(provider: &CryptoProvider, certificate: &Path, key: &Path) -> Result<SingleCertAndKey> {
    let unusable = |cause: String| bad_url(format!("sslkey {}: {cause}; give PEM without a passphrase", key.display()));
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(error.to_string()))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    Ok(CertifiedKey::new(read_certificates("sslcert", certificate)?, key).into())
}

#[derive(Debug)]
struct Verifier {
    checks: Checks,
    roots: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn check_issuer(&self, own: &CertificateDer, intermediates: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let certificate = parse(own)?;
        if self.roots.contains(own) {
            return check_dates(&certificate, now);
        }
        if certificate.tbs_certificate().version() != Version::V1 {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.roots.iter().cloned());
            let own = ParsedCertificate::try_from(own)?;
            return verify_server_cert_signed_by_trust_anchor(&own, &roots, intermediates, now, self.algorithms.all);
        }
        check_dates(&certificate, now)?;
        let signed = certificate.tbs_certificate().to_der().map_err(|_| CertificateError::BadEncoding)?;
        let has_issued = |issuer: &Certificate| {
            issuer.tbs_certificate().subject() == certificate.tbs_certificate().issuer()
                && has_signed(issuer, self.algorithms.all, &signed, certificate.signature().raw_bytes())
        };
        let may_issue = |issuer: &Certificate| {
            let constraints = issuer.tbs_certificate().get_extension::<BasicConstraints>();
            constraints.is_ok_and(|constraints| constraints.is_none_or(|(_, constraints)| constraints.ca))
        };
        let mut roots = self.roots.iter().filter_map(|root| parse(root).ok());
        let is_trusted = roots.any(|root| may_issue(&root) && has_issued(&root));
        is_trusted.ok_or_else(|| CertificateError::UnknownIssuer.into())
    }

    fn check_handshake(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = algorithms.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        let is_valid = has_signed(&parse(certificate)?, algorithms, message, signed.signature());
        if is_valid { Ok(HandshakeSignatureValid::assertion()) } else { Err(CertificateError::BadSignature.into()) }
    }
}

fn parse(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
    algorithms.iter().any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate().validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// The common name counts only where no alternative name is of the host's kind.
fn is_for(certificate: &Certificate, host: &ServerName) -> bool {
    let alternatives = certificate.tbs_certificate().get_extension::<SubjectAltName>().ok().flatten();
    let alternatives = alternatives.map(|(_, names)| names.0).unwrap_or_default();
    let is_address = matches!(host, ServerName::IpAddress(_));
    let name_of = |name: &GeneralName| match name {
        GeneralName::DnsName(name) if !is_address => Some(name.to_string()),
        GeneralName::IpAddress(octets) if is_address => {
            let short = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            Some(short.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    };
    let mut names = alternatives.iter().filter_map(name_of).collect_vec();
    if names.is_empty() {
        let mut attributes = certificate.tbs_certificate().subject().iter();
        let common = attributes.find(|attribute| attribute.oid == COMMON_NAME);
        names.extend(common.map(|name| String::from_utf8_lossy(name.value.value()).into_owned()));
    }
    let host = host.to_str();
    let wildcard = host.split_once('.').filter(|_| !is_address).map(|(_, domain)| format!("*.{domain}"));
    names.iter().any(|name| [&*host].into_iter().chain(wildcard.as_deref()).any(|one| name.eq_ignore_ascii_case(one)))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.checks != Checks::Nothing {
            self.check_issuer(certificate, intermediates, now)?;
        }
        if self.checks == Checks::IssuerAndName && !is_for(&parse(certificate)?, host) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
