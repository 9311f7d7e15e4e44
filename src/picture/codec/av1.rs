//! One AV1 still, in the shape of an HEVC one, so that AVIF and HEIC share everything after the codec.

use std::panic::{AssertUnwindSafe, catch_unwind};

use heifer::heifer_hevc_dec::recon::Frame;
use rusty_av1d::pixel::YUVRange;
use rusty_av1d::{Decoder, InloopFilterType, Picture, PixelLayout, PlanarImageComponent, Settings};

use crate::picture::PictureError;
use crate::picture::colour::Profile;

/// The frame, and the colour space that its stream names.
pub fn decode(stream: &[u8], max_pixels: u64, smoothed: bool) -> Result<(Frame, Profile), PictureError> {
    let corrupt = || PictureError::damaged("its AV1 data is corrupt");
    let mut settings = Settings::new();
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixels.try_into().unwrap_or(u32::MAX));
    if !smoothed {
        settings.set_inloop_filters(InloopFilterType::empty());
        settings.set_apply_grain(false);
    }
    let mut decoder = Decoder::with_settings(&settings).map_err(|_| corrupt())?;
    // The decoder panics on some corrupt streams. It is closed only after the unwinding, when a second panic is safe.
    let picture = catch_unwind(AssertUnwindSafe(|| {
        decoder.send_data(stream.into(), None, None, None).and_then(|()| decoder.get_picture()).ok()
    }));
    let picture = picture.ok().flatten().ok_or_else(corrupt)?;
    let (primaries, transfer) = (picture.color_primaries() as u8, picture.transfer_characteristic() as u8);
    Ok((to_frame(&picture), Profile::Coded { primaries, transfer }))
}

fn to_frame(picture: &Picture) -> Frame {
    let (width, height) = (picture.width(), picture.height());
    let (chroma_format, chroma) = match picture.pixel_layout() {
        PixelLayout::I400 => (0, (0, 0)),
        PixelLayout::I420 => (1, (width.div_ceil(2), height.div_ceil(2))),
        PixelLayout::I422 => (2, (width.div_ceil(2), height)),
        PixelLayout::I444 => (3, (width, height)),
    };
    // The conversion to RGB takes the subsampling from the ratio of the planes, so odd sides are padded.
    let padded = |side: u32, chroma: u32| if (1..side).contains(&chroma) { 2 * chroma } else { side };
    let luma = (padded(width, chroma.0), padded(height, chroma.1));
    Frame {
        widths: [luma.0, chroma.0, chroma.0],
        heights: [luma.1, chroma.1, chroma.1],
        planes: [
            plane(picture, PlanarImageComponent::Y, luma),
            plane(picture, PlanarImageComponent::U, chroma),
            plane(picture, PlanarImageComponent::V, chroma),
        ],
        bit_depth: [picture.bit_depth() as u8; 2],
        chroma_format,
        full_range: picture.color_range() == YUVRange::Full,
        matrix_coeffs: picture.matrix_coefficients() as u8,
    }
}

fn plane(picture: &Picture, component: PlanarImageComponent, (width, height): (u32, u32)) -> Vec<u16> {
    let (width, height) = (width as usize, height as usize);
    let mut samples = Vec::with_capacity(width * height);
    if width > 0 {
        for row in picture.plane(component).chunks(picture.stride(component) as usize).take(height) {
            match picture.bit_depth() {
                8 => samples.extend(row[..width].iter().map(|&sample| u16::from(sample))),
                _ => samples.extend(row.as_chunks().0[..width].iter().map(|&pair| u16::from_ne_bytes(pair))),
            }
        }
    }
    samples
}
