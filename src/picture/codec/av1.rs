//! One AV1 still, in the shape of an HEVC one, so that AVIF and HEIC share everything after the codec.

use heifer::heifer_hevc_dec::recon::Frame;
use heifer_av1_dec::{ColorConfig, Decoder, Error, ObuType, Picture, frames, obus};

use crate::picture::PictureError;
use crate::picture::colour::Profile;

/// AVIF allows a picture four layers, each of which may be decoded first and shown later.
const MOST_FRAMES: usize = 8;

/// The decoder may hold them all at once.
pub fn count_frames(stream: &[u8]) -> Result<usize, PictureError> {
    let starts =
        obus(stream).map_while(Result::ok).filter(|obu| matches!(obu.obu_type, ObuType::Frame | ObuType::FrameHeader));
    match starts.count() {
        count @ ..=MOST_FRAMES => Ok(count),
        _ => Err(PictureError::unsupported(format_args!("AVIF with more than {MOST_FRAMES} frames in one picture"))),
    }
}

/// The last layer, and the colour space that its stream names.
pub fn decode(stream: &[u8], max_pixels: u64) -> Result<(Frame, Profile), PictureError> {
    let mut decoder = Decoder::new().with_max_pixels(max_pixels);
    let mut shown = None;
    for frame in frames(stream, &[])? {
        shown = decoder.decode(&frame)?.map(|picture| (picture, frame.sequence.color)).or(shown);
    }
    let (picture, colour) = shown.ok_or_else(|| PictureError::damaged("its AV1 data shows no picture"))?;
    let profile = Profile::Coded { primaries: colour.color_primaries, transfer: colour.transfer_characteristics };
    Ok((to_frame(picture, &colour), profile))
}

fn to_frame(picture: Picture, colour: &ColorConfig) -> Frame {
    let Picture { width, height, bit_depth, subsampling_x, subsampling_y, planes, .. } = picture;
    let (chroma_format, chroma) = match (colour.monochrome, subsampling_x, subsampling_y) {
        (true, ..) => (0, (0, 0)),
        (_, true, true) => (1, (width.div_ceil(2), height.div_ceil(2))),
        (_, true, false) => (2, (width.div_ceil(2), height)),
        _ => (3, (width, height)),
    };
    // The conversion to RGB takes the subsampling from the ratio of the planes, so odd sides are padded.
    let padded = |side: u32, chroma: u32| if (1..side).contains(&chroma) { 2 * chroma } else { side };
    let luma = (padded(width, chroma.0), padded(height, chroma.1));
    let mut planes = planes.into_iter();
    let mut planes = [(); 3].map(|()| planes.next().unwrap_or_default());
    if luma != (width, height) {
        planes[0] = enlarged(&planes[0], width as usize, (luma.0 as usize, luma.1 as usize));
    }
    Frame {
        widths: [luma.0, chroma.0, chroma.0],
        heights: [luma.1, chroma.1, chroma.1],
        planes,
        bit_depth: [bit_depth; 2],
        chroma_format,
        full_range: colour.full_range,
        matrix_coeffs: colour.matrix_coefficients,
    }
}

fn enlarged(plane: &[u16], width: usize, (new_width, new_height): (usize, usize)) -> Vec<u16> {
    let mut samples = vec![0; new_width * new_height];
    for (new, row) in samples.chunks_mut(new_width).zip(plane.chunks(width)) {
        new[..width].copy_from_slice(row);
    }
    samples
}

impl From<Error> for PictureError {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(feature) => Self::unsupported(format_args!("AVIF with {feature}")),
            other => Self::damaged(format_args!("its AV1 data is corrupt ({other})")),
        }
    }
}
