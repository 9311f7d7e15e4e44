//! The cryptography behind every outgoing connection.

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "the provider that rustls prefers is a large C build")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Call this before making an HTTP client, which looks for the process's provider.
pub fn install_provider() {
    // An error means that one is installed already.
    let _ = provider().install_default();
}
