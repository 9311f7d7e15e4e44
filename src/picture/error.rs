//! Why a file was refused.

use std::fmt::Display;

use crate::memory::Shortage;
use crate::turn::Interrupted;

/// A refusal, with its cause and what to change.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PictureError {
    #[error(
        "this seems to be {seems}; send the bytes of a JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC, AVIF, JPEG XL, DICOM or camera raw file"
    )]
    NotAPicture { seems: &'static str },
    #[error("this kind of picture is not read: {variant}; convert it to PNG or JPEG")]
    Unsupported { variant: String },
    #[error("the picture is damaged: {cause}; send a complete copy of the file")]
    Damaged { cause: String },
    #[error("the picture has {width}×{height} pixels and the limit is {limit}; send a smaller one or raise the limit")]
    TooManyPixels { width: u32, height: u32, limit: u64 },
    #[error("the file has {found} bytes and the limit is {limit}; send a smaller one or raise the limit")]
    TooManyBytes { found: usize, limit: usize },
    #[error("crop {crop:?} {fault}; give [left, top, width, height] as fractions from 0 to 1")]
    BadCrop { crop: [f64; 4], fault: &'static str },
    #[error(transparent)]
    Memory(#[from] Shortage),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl PictureError {
    pub(super) fn damaged(cause: impl Display) -> Self {
        Self::Damaged { cause: cause.to_string() }
    }

    pub(super) fn cut_off() -> Self {
        Self::damaged("the file is cut off")
    }

    pub(super) fn unsupported(variant: impl Display) -> Self {
        Self::Unsupported { variant: variant.to_string() }
    }
}
