//! What the tests of the real binary share.
#![allow(dead_code, reason = "each test binary uses a part")]

pub mod families;
pub mod frozen;
pub mod labeller;
pub mod npy;
pub mod pictures;
pub mod server;
pub mod services;
pub mod tagged;
pub mod watched;

use std::path::{Path, PathBuf};

/// A folder of the evaluation data, for tests that are marked as needing it.
pub fn shared(folder: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(folder);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
