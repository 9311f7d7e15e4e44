//! HEIC and AVIF: one container, whose picture is a grid of HEVC or AV1 tiles, with perhaps another for opacity.

use heifer::color::{ColorParams, frame_to_rgba_into};
use heifer::heifer_hevc_dec::decoder::{DecodeOptions, decode_picture};
use heifer::heifer_hevc_dec::recon::Frame;
use heifer::heifer_isobmff::boxes::{ColorInfo, Property};
use heifer::heifer_isobmff::{BoxIter, HeifFile, ItemId};
use heifer::{heifer_hevc_dec as hevc, heifer_isobmff as container};
use image::metadata::Orientation;

use super::av1;
use super::samples::level;
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};

const ALPHA_TYPES: [&str; 2] = ["urn:mpeg:hevc:2015:auxid:1", "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha"];
const PICTURE_ITEMS: [&[u8; 4]; 3] = [b"hvc1", b"av01", b"grid"];
const VIDEO_BOXES: [&[u8; 4]; 2] = [b"moov", b"mpvd"];
const VIDEO_LEVELS: (f64, f64) = (16.0, 235.0);
/// Encoders round a tile up to whole blocks, of at most this side.
const BLOCK: u64 = 128;
/// The planes of a tile while it is decoded, and their copy.
const TILE_BYTES_PER_PIXEL: u64 = 12;
/// From here on, the filters with which HEVC smooths the edges of its blocks are not worth their time.
const REDUCTION_THAT_HIDES_BLOCKS: f64 = 6.0;

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let file = HeifFile::parse(whole_boxes(bytes)?)?;
    let id = file.primary_id;
    let colour = Mosaic::of(&file, id, job)?;
    let opacity = alpha_item(&file).map(|alpha| Mosaic::of(&file, alpha, job)).transpose()?;
    job.reserve(colour.memory() + opacity.as_ref().map_or(0, Mosaic::memory))?;

    let window @ [_, _, width, height] = clean_aperture(&file, colour.size)?;
    let orientation = orientation(&file)?;
    let smoothed = job.plan((width, height), orientation).reduction() < REDUCTION_THAT_HIDES_BLOCKS;
    let (mut samples, stream_profile) = colour.paint(smoothed)?;
    let mut alpha = Alpha::None;
    if let Some(opacity) = opacity {
        if opacity.size != colour.size {
            return Err(PictureError::unsupported("HEIF whose opacity has another size than its colours"));
        }
        let (grey, _) = opacity.paint(true)?;
        samples
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(grey.as_chunks::<4>().0)
            .for_each(|(pixel, grey)| pixel[3] = grey[0]);
        alpha = if file.referenced_items(id, b"prem").is_empty() { Alpha::Straight } else { Alpha::Premultiplied };
    }
    keep_window(&mut samples, colour.size.0 as usize, window.map(|value| value as usize), alpha != Alpha::None);

    let named = [id, colour.tiles[0]].into_iter().find_map(|item| profile(&file, item));
    Ok(Raster {
        alpha,
        profile: named.or(stream_profile),
        orientation,
        ..Raster::new(samples, (width, height), Model::Rgb)
    })
}

/// A sequence, a video after the picture, or a picture that is no tile, preview or mask of the first.
pub fn has_further_pictures(bytes: &[u8]) -> Result<bool, PictureError> {
    let file = HeifFile::parse(whole_boxes(bytes)?)?;
    let is_moving =
        BoxIter::new(bytes).map_while(Result::ok).any(|found| VIDEO_BOXES.contains(&&found.header.box_type.0));
    let is_further = |id: ItemId| {
        id != file.primary_id
            && file.referencing_items(id, b"dimg").is_empty()
            && [b"thmb", b"auxl"].iter().all(|role| file.referenced_items(id, role).is_empty())
    };
    Ok(is_moving || file.items.iter().any(|item| PICTURE_ITEMS.contains(&&item.item_type.0) && is_further(item.id)))
}

pub fn exif_and_xmp(bytes: &[u8]) -> Result<[Option<Vec<u8>>; 2], PictureError> {
    let file = HeifFile::parse(whole_boxes(bytes)?)?;
    Ok([file.exif(file.primary_id)?, file.xmp(file.primary_id)?])
}

/// The file up to its last whole box: phones append data that is no box, and pixels that are missing show later.
fn whole_boxes(bytes: &[u8]) -> Result<&[u8], PictureError> {
    let boxes = || BoxIter::new(bytes).map_while(Result::ok);
    let has = |name: &[u8; 4]| boxes().any(|found| found.header.box_type.0 == *name);
    match boxes().last() {
        Some(last) if has(b"meta") => Ok(&bytes[..bytes.subslice_range(last.content).map_or(0, |content| content.end)]),
        _ if has(b"moov") => Err(PictureError::unsupported("HEIF sequence without a still picture")),
        _ => Err(PictureError::cut_off()),
    }
}

/// An image item as equal tiles in rows. A plain coded item is a single tile.
struct Mosaic<'a> {
    file: &'a HeifFile<'a>,
    id: ItemId,
    size: (u32, u32),
    tiles: Vec<ItemId>,
    tile_size: (u32, u32),
    /// The most that any tile is made of.
    frames: usize,
}

impl<'a> Mosaic<'a> {
    fn of(file: &'a HeifFile<'a>, id: ItemId, job: &Job) -> Result<Self, PictureError> {
        let size_of = |item| file.image_size(item)?.ok_or_else(|| PictureError::damaged("its header gives no size"));
        let (size, tiles, columns, rows) = if file.item(id)?.item_type.0 == *b"grid" {
            let grid = file.grid(id)?;
            let tiles = file.referenced_items(id, b"dimg").to_vec();
            ((grid.output_width, grid.output_height), tiles, u32::from(grid.columns), u32::from(grid.rows))
        } else {
            (size_of(id)?, vec![id], 1, 1)
        };
        job.check(size)?;
        let misfit = || PictureError::damaged("its tiles do not fit its grid");
        let tile_size = size_of(*tiles.first().ok_or_else(misfit)?)?;
        job.check(tile_size)?;
        let needed = (size.0.div_ceil(tile_size.0), size.1.div_ceil(tile_size.1));
        if needed != (columns, rows) || tiles.len() != (columns * rows) as usize {
            return Err(misfit());
        }
        let mut frames = 1;
        for &tile in &tiles {
            if file.item(tile)?.item_type.0 == *b"av01" {
                frames = frames.max(av1::count_frames(&file.item_data(tile)?)?);
            }
        }
        Ok(Self { file, id, size, tiles, tile_size, frames })
    }

    fn coded_tile_pixels(&self) -> u64 {
        (u64::from(self.tile_size.0) + BLOCK) * (u64::from(self.tile_size.1) + BLOCK)
    }

    fn memory(&self) -> u64 {
        let of_tile = TILE_BYTES_PER_PIXEL * self.frames as u64 * self.coded_tile_pixels();
        4 * u64::from(self.size.0) * u64::from(self.size.1) + of_tile
    }

    /// RGBA, and the colour space that the coded stream names.
    fn paint(&self, smoothed: bool) -> Result<(Vec<u8>, Option<Profile>), PictureError> {
        let [width, height, tile_width, tile_height] =
            [self.size.0, self.size.1, self.tile_size.0, self.tile_size.1].map(|side| side as usize);
        let mut canvas = vec![0; 4 * width * height];
        let mut profile = None;
        let rows_of_tiles = self.tiles.chunks(width.div_ceil(tile_width));
        for (band, tiles) in canvas.chunks_mut(4 * width * tile_height).zip(rows_of_tiles) {
            for (&tile, left) in tiles.iter().zip((0..width).step_by(tile_width)) {
                let frame;
                (frame, profile) = self.decode(tile, smoothed)?;
                let mut rows: Vec<_> = band.chunks_mut(4 * width).map(|row| &mut row[4 * left..]).collect();
                let (columns, lines) = (tile_width.min(width - left), rows.len());
                if (frame.widths[0] as usize) < columns || (frame.heights[0] as usize) < lines {
                    return Err(PictureError::damaged("a tile is smaller than its header says"));
                }
                let matrix = self.matrix(tile, &frame);
                frame_to_rgba_into(&frame, matrix, &mut rows, columns, lines);
                // The conversion widens the range of video levels only for frames that have colour.
                if frame.chroma_format == 0 && !matrix.full_range {
                    let greys = rows.iter_mut().flat_map(|row| &mut row[..4 * columns]);
                    greys.for_each(|grey| *grey = level(f64::from(*grey), VIDEO_LEVELS));
                }
            }
        }
        Ok((canvas, profile))
    }

    fn decode(&self, tile: ItemId, smoothed: bool) -> Result<(Frame, Option<Profile>), PictureError> {
        let max_pixels = self.coded_tile_pixels();
        let kind = self.file.item(tile)?.item_type;
        match &kind.0 {
            b"hvc1" => {
                let options = DecodeOptions { max_pixels, skip_loop_filters: !smoothed, ..DecodeOptions::default() };
                Ok((decode_picture(&self.file.hevc_bitstream(tile)?, options)?, None))
            }
            b"av01" => av1::decode(&self.file.item_data(tile)?, max_pixels).map(|(frame, named)| (frame, Some(named))),
            _ => Err(PictureError::unsupported(format_args!("HEIF with an image of type {kind}"))),
        }
    }

    /// How luma and chroma become RGB. The container overrules the stream.
    fn matrix(&self, tile: ItemId, frame: &Frame) -> ColorParams {
        let named = properties(self.file, tile).chain(properties(self.file, self.id)).find_map(|found| match *found {
            Property::Color(ColorInfo::Nclx { matrix, full_range, .. }) => Some(ColorParams { matrix, full_range }),
            _ => None,
        });
        named.unwrap_or_else(|| ColorParams::from_frame(frame))
    }
}

fn properties<'a>(file: &'a HeifFile, id: ItemId) -> impl Iterator<Item = &'a Property> {
    file.item_properties(id).into_iter().flatten()
}

fn alpha_item(file: &HeifFile) -> Option<ItemId> {
    let is_alpha = |found: &Property| matches!(found, Property::AuxiliaryType(name) if ALPHA_TYPES.contains(&&**name));
    file.referencing_items(file.primary_id, b"auxl").into_iter().find(|&item| properties(file, item).any(is_alpha))
}

fn profile(file: &HeifFile, id: ItemId) -> Option<Profile> {
    let named = properties(file, id).filter_map(|found| match *found {
        Property::Color(ColorInfo::Icc(ref icc)) => Some(Profile::Icc(icc.clone())),
        Property::Color(ColorInfo::Nclx { primaries, transfer, .. }) => {
            Some(Profile::Coded { primaries: primaries as u8, transfer: transfer as u8 })
        }
        _ => None,
    });
    named.max_by_key(|profile| matches!(profile, Profile::Icc(_)))
}

/// The container's turns and mirrors as one. An EXIF orientation only repeats them, so it is ignored.
fn orientation(file: &HeifFile) -> Result<Orientation, PictureError> {
    use Orientation::*;
    // Quarter turns clockwise, and then perhaps a mirror from left to right.
    let (mut turns, mut mirrored) = (0, false);
    for property in file.item_properties(file.primary_id)? {
        match *property {
            Property::Rotation(anticlockwise) => turns += usize::from(anticlockwise) * if mirrored { 1 } else { 3 },
            Property::Mirror(top_to_bottom) => (turns, mirrored) = (turns + 2 * usize::from(top_to_bottom), !mirrored),
            _ => {}
        }
    }
    let plain = [NoTransforms, Rotate90, Rotate180, Rotate270];
    Ok(if mirrored { [FlipHorizontal, Rotate90FlipH, FlipVertical, Rotate270FlipH] } else { plain }[turns % 4])
}

/// The part that is to be shown, as left, top, width and height. The file gives it as fractions about the centre.
fn clean_aperture(file: &HeifFile, size: (u32, u32)) -> Result<[u32; 4], PictureError> {
    let span = |length: (u32, u32), offset: (i32, u32), side: u32| {
        let length = length.0.checked_div(length.1).unwrap_or(side).clamp(1, side);
        let start = f64::from(side - length) / 2.0 + f64::from(offset.0) / f64::from(offset.1);
        ((start as u32).min(side - length), length)
    };
    let window = file.item_properties(file.primary_id)?.find_map(|property| match *property {
        Property::CleanAperture { width, height, horiz_offset, vert_offset } => {
            let ((left, width), (top, height)) = (span(width, horiz_offset, size.0), span(height, vert_offset, size.1));
            Some([left, top, width, height])
        }
        _ => None,
    });
    Ok(window.unwrap_or([0, 0, size.0, size.1]))
}

/// Moves a window of an RGBA canvas to its front, with or without the fourth channel, and drops the rest.
fn keep_window(canvas: &mut Vec<u8>, stride: usize, [left, top, width, height]: [usize; 4], with_alpha: bool) {
    let mut kept = 0;
    let mut line = vec![[0; 4]; width];
    for y in top..top + height {
        line.copy_from_slice(&canvas.as_chunks().0[y * stride + left..][..width]);
        if with_alpha {
            canvas[kept..].as_chunks_mut().0[..width].copy_from_slice(&line);
        } else {
            let places = canvas[kept..].as_chunks_mut().0.iter_mut();
            places.zip(&line).for_each(|(place, &[red, green, blue, _])| *place = [red, green, blue]);
        }
        kept += width * (3 + usize::from(with_alpha));
    }
    canvas.truncate(kept);
}

impl From<container::Error> for PictureError {
    fn from(error: container::Error) -> Self {
        match error {
            container::Error::UnexpectedEof => Self::cut_off(),
            container::Error::Unimplemented(feature) => Self::unsupported(format_args!("HEIF with {feature}")),
            other => Self::damaged(other),
        }
    }
}

impl From<hevc::Error> for PictureError {
    fn from(error: hevc::Error) -> Self {
        match error {
            hevc::Error::Unimplemented(feature) => Self::unsupported(format_args!("HEIC with {feature}")),
            other => Self::damaged(other),
        }
    }
}
