//! From the colours of a file to sRGB.

use std::sync::Arc;

use moka::sync::Cache;
use moxcms::{
    CicpColorPrimaries, CicpProfile, ColorProfile, DataColorSpace, Layout, MatrixCoefficients, ToneReprCurve,
    TransferCharacteristics, Transform8BitExecutor, TransformOptions,
};

/// Building a transform costs more than decoding a small photo, and a library's files share a few profiles.
const KEPT_TRANSFORMS: u64 = 16;
/// Print profiles reach 3 MB. Anything larger is ignored, which bounds the memory of those that are kept.
const LARGEST_PROFILE: usize = 4 << 20;

/// What the samples of a pixel measure. In CMYK, 0 is no ink.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Model {
    Grey,
    Rgb,
    Cmyk,
}

impl Model {
    pub fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb => 3,
            Self::Cmyk => 4,
        }
    }
}

/// How a file describes its colour space.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Profile {
    Icc(Vec<u8>),
    /// The code points of ITU-T H.273, which HEIC and AVIF use.
    Coded {
        primaries: u8,
        transfer: u8,
    },
}

type Transform = Arc<Transform8BitExecutor>;

/// Converts to sRGB, and remembers the latest transforms.
pub(super) struct Converter {
    kept: Cache<(Model, Profile), Option<Transform>>,
}

impl Default for Converter {
    fn default() -> Self {
        Self { kept: Cache::new(KEPT_TRANSFORMS) }
    }
}

impl Converter {
    /// As in browsers, a profile that is unreadable or made for another model is ignored.
    pub fn to_srgb(&self, samples: Vec<u8>, model: Model, profile: Option<Profile>) -> Vec<u8> {
        let transform = profile.and_then(|profile| self.transform(model, profile));
        transform.and_then(|transform| apply(&transform, &samples, model)).unwrap_or_else(|| unmanaged(samples, model))
    }

    fn transform(&self, model: Model, profile: Profile) -> Option<Transform> {
        if matches!(&profile, Profile::Icc(icc) if icc.len() > LARGEST_PROFILE) {
            return None;
        }
        let key = (model, profile);
        let transform = || build(model, &key.1).filter(|transform| changes_colours(transform, model));
        let transform = self.kept.get_with_by_ref(&key, transform);
        // Evictions otherwise wait for dozens of further profiles.
        self.kept.run_pending_tasks();
        transform
    }
}

fn build(model: Model, profile: &Profile) -> Option<Transform> {
    let source = match profile {
        Profile::Icc(icc) => ColorProfile::new_from_slice(icc).ok()?,
        Profile::Coded { primaries, transfer } => from_code_points(*primaries, *transfer),
    };
    let layout = match (model, source.color_space) {
        (Model::Grey, DataColorSpace::Gray) => Layout::Gray,
        (Model::Rgb, DataColorSpace::Rgb) => Layout::Rgb,
        (Model::Cmyk, DataColorSpace::Cmyk) => Layout::Rgba,
        _ => return None,
    };
    let options = TransformOptions { allow_use_cicp_transfer: false, ..TransformOptions::default() };
    source.create_transform_8bit(layout, &ColorProfile::new_srgb(), Layout::Rgb, options).ok()
}

fn from_code_points(primaries: u8, transfer: u8) -> ColorProfile {
    const LINEAR: u8 = 8;
    const PERCEPTUAL_QUANTISER: u8 = 16;
    let mut profile = ColorProfile::new_srgb();
    if let Ok(color_primaries) = CicpColorPrimaries::try_from(primaries) {
        profile.update_rgb_colorimetry_from_cicp(CicpProfile {
            color_primaries,
            transfer_characteristics: TransferCharacteristics::Srgb,
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range: true,
        });
    }
    let curve = match transfer {
        LINEAR => vec![0, u16::MAX],
        PERCEPTUAL_QUANTISER => (0..=255).map(|code| tone_mapped(f64::from(code) / 255.0)).collect(),
        // Viewers show the curves of video, HLG among them, as if they were sRGB's.
        _ => return profile,
    };
    let curve = Some(ToneReprCurve::Lut(curve));
    (profile.red_trc, profile.green_trc, profile.blue_trc) = (curve.clone(), curve.clone(), curve);
    profile
}

/// The light of an HDR signal (SMPTE ST 2084), with paper white at 203 nits and a soft shoulder for highlights.
fn tone_mapped(signal: f64) -> u16 {
    let root = signal.powf(1.0 / 78.843_75);
    let nits = 10_000.0 * ((root - 0.835_937_5).max(0.0) / (18.851_562_5 - 18.6875 * root)).powf(16_384.0 / 2_610.0);
    ((nits / 203.0).tanh() * f64::from(u16::MAX)).round() as u16
}

/// Most profiles are some copy of sRGB. Skipping those saves time, and the rounding that parts a file from its twin.
fn changes_colours(transform: &Transform, model: Model) -> bool {
    const LEVELS: [u8; 6] = [0, 16, 64, 128, 192, 255];
    let channels = model.channels() as u32;
    let probe: Vec<u8> = (0..LEVELS.len().pow(channels))
        .flat_map(|colour| (0..channels).map(move |place| LEVELS[colour / LEVELS.len().pow(place) % LEVELS.len()]))
        .collect();
    apply(transform, &probe, model)
        .is_some_and(|managed| managed.iter().zip(unmanaged(probe, model)).any(|(a, b)| a.abs_diff(b) > 2))
}

fn apply(transform: &Transform, samples: &[u8], model: Model) -> Option<Vec<u8>> {
    let mut rgb = vec![0; samples.len() / model.channels() * 3];
    transform.transform(samples, &mut rgb).ok().map(|()| rgb)
}

fn unmanaged(samples: Vec<u8>, model: Model) -> Vec<u8> {
    let light = |ink: u8, black: u8| ((u16::from(!ink) * u16::from(!black) + 127) / 255) as u8;
    let pixels: Vec<[u8; 3]> = match model {
        Model::Rgb => return samples,
        Model::Grey => samples.iter().map(|&grey| [grey; 3]).collect(),
        Model::Cmyk => samples.as_chunks().0.iter().map(|&[c, m, y, k]| [c, m, y].map(|ink| light(ink, k))).collect(),
    };
    pixels.into_flattened()
}
