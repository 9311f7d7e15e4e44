//! Reads a model's folder: its settings, and its weights one tensor at a time.
//!
//! The weights file is neither mapped nor read whole, since SigLIP's is four times the size of the loaded model.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::de::DeserializeOwned;

use super::error::{Cause, ModelError};

pub const CONFIG: &str = "config.json";
pub const PREPROCESSOR: &str = "preprocessor_config.json";
/// Where `transformers` 5 puts the same, when it saves a whole processor.
pub const PROCESSOR: &str = "processor_config.json";
pub const SENTENCEPIECE: &str = "spiece.model";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub struct Checkpoint {
    folder: PathBuf,
    tensors: Metadata,
    data_start: u64,
    digest: AtomicU32,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self, ModelError> {
        let (tensors, data_start) = reading(folder.join(WEIGHTS), read_header)?;
        Ok(Self { folder: folder.into(), tensors, data_start, digest: AtomicU32::new(0) })
    }

    pub fn parse<T>(&self, file: &str, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T, ModelError> {
        reading(self.folder.join(file), |path| parse(&fs::read(path)?))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, ModelError> {
        self.parse(file, |bytes| Ok(serde_json::from_slice(bytes)?))
    }

    /// Whether the folder lacks the `usual` file, and has the `other` one.
    pub fn has_instead(&self, other: &str, usual: &str) -> bool {
        !self.folder.join(usual).exists() && self.folder.join(other).exists()
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.tensors.info(name).is_some()
    }

    pub fn unsupported(&self, reason: impl Into<String>) -> ModelError {
        ModelError::Unsupported { path: self.folder.clone(), reason: reason.into() }
    }

    /// The values of the tensor `name`, which must have this shape.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, ModelError> {
        // A classifier keeps its DINOv2 under that name.
        let info = self.tensors.info(name).or_else(|| self.tensors.info(&format!("dinov2.{name}")));
        let info = info.ok_or_else(|| self.unsupported(format!("it has no tensor {name}")))?;
        if info.shape != shape || shape.contains(&0) {
            return Err(self.unsupported(format!("{name} has shape {:?}, but {CONFIG} implies {shape:?}", info.shape)));
        }
        let (start, count) = (info.data_offsets.0, shape.iter().product());
        let values: Vec<f32> = match info.dtype {
            Dtype::F32 => self.read(name, start, count)?,
            Dtype::F16 => self.read(name, start, count)?.into_iter().map(|x| f16::from_bits(x).to_f32()).collect(),
            Dtype::BF16 => self.read(name, start, count)?.into_iter().map(|x| bf16::from_bits(x).to_f32()).collect(),
            other => return Err(self.unsupported(format!("{name} holds {other}, not F32, F16 or BF16"))),
        };
        // Not `all`: without an early exit the loop is vectorised.
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(self.unsupported(format!("{name} holds values that are not finite")));
        }
        Ok(values)
    }

    /// A hash of every tensor read so far, in whatever order.
    pub fn digest(&self) -> u32 {
        self.digest.load(Ordering::Relaxed)
    }

    fn read<T: bytemuck::Pod>(&self, name: &str, start: usize, count: usize) -> Result<Vec<T>, ModelError> {
        let mut values = bytemuck::zeroed_vec(count);
        let bytes = bytemuck::cast_slice_mut(&mut values);
        reading(self.folder.join(WEIGHTS), |path| {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(self.data_start + start as u64))?;
            Ok(file.read_exact(bytes)?)
        })?;
        let [a, b, c, d, ..] = *blake3::Hasher::new_derive_key(name).update(bytes).finalize().as_bytes();
        self.digest.fetch_add(u32::from_le_bytes([a, b, c, d]), Ordering::Relaxed);
        Ok(values)
    }
}

fn reading<T>(path: PathBuf, read: impl FnOnce(&Path) -> Result<T, Cause>) -> Result<T, ModelError> {
    read(&path).map_err(|cause| ModelError::Unreadable { path, cause })
}

/// The table of tensors, and where their data starts.
fn read_header(path: &Path) -> Result<(Metadata, u64), Cause> {
    let mut file = File::open(path)?;
    let mut prefix = [0; 8];
    file.read_exact(&mut prefix)?;
    let header_bytes = u64::from_le_bytes(prefix);
    if header_bytes > MAX_HEADER_BYTES {
        return Err("it is not a safetensors file".into());
    }
    let mut header = vec![0; header_bytes as usize];
    file.read_exact(&mut header)?;
    let tensors: Metadata = serde_json::from_slice(&header)?;
    let data_start = header_bytes + prefix.len() as u64;
    let (found, expected) = (file.metadata()?.len(), data_start.saturating_add(tensors.data_len() as u64));
    if found != expected {
        return Err(format!("it has {found} bytes instead of {expected}").into());
    }
    Ok((tensors, data_start))
}
