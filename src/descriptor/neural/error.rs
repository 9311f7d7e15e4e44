//! What can go wrong in fetching, loading or asking a model.

use std::error::Error;
use std::path::PathBuf;

pub(super) type Cause = Box<dyn Error + Send + Sync>;

/// Each message is complete: it holds its cause, and says what to change.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("unknown model {spec:?}: use `siglip`, `dinov2` or the path of a folder that holds such a model")]
    Unknown { spec: String },

    #[error(
        "cannot download {url}: {cause}. Check the network (HTTPS_PROXY, HF_ENDPOINT and HF_TOKEN apply) and start \
         again to resume, or download the model elsewhere and pass its folder to --model"
    )]
    Download { url: String, cause: Cause },

    #[error(
        "{repository} is not in the cache at {cache}, and HF_HUB_OFFLINE forbids downloading it: unset \
         HF_HUB_OFFLINE, or pass a folder that holds the model to --model"
    )]
    Offline { repository: String, cache: PathBuf },

    #[error("cannot write to the model cache at {path}: {cause}. Free some space, or set HF_HOME to a writable folder")]
    Cache { path: PathBuf, cause: std::io::Error },

    #[error(
        "cannot read {path}: {cause}. A model needs intact copies of config.json, preprocessor_config.json and \
         model.safetensors, and SigLIP also of tokenizer.json: replace this file, or delete it if it was downloaded"
    )]
    Unreadable { path: PathBuf, cause: Cause },

    #[error("{path} is not a supported model: {reason}. Use a SigLIP or DINOv2 model in the `transformers` format")]
    Unsupported { path: PathBuf, reason: String },

    #[error("{model} cannot read text: start the service with `--model siglip` to search by words")]
    NoTextTower { model: String },

    #[error("the model's tokenizer cannot read this text ({cause}): try other words")]
    Tokenize { cause: Cause },

    #[error("cannot start the model's threads: {0}")]
    Threads(rayon::ThreadPoolBuildError),
}
