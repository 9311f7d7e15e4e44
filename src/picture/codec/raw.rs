//! Camera raw, seen through the largest preview that the camera put in the file.

use image::metadata::Orientation;
use memchr::memmem;

use super::directory::Directory;
use super::jpeg_outline::Outline;
use super::{exif, jpeg, jxl, tiff};
use crate::picture::job::Job;
use crate::picture::raster::Raster;
use crate::picture::{Format, PictureError};

const SUBFILE_TYPE: u16 = 0xFE;
const WIDTH: u16 = 0x100;
const HEIGHT: u16 = 0x101;
const COMPRESSION: u16 = 0x103;
const PHOTOMETRIC: u16 = 0x106;
const MAKE: u16 = 0x10F;
const STRIP_START: u16 = 0x111;
const STRIP_LENGTH: u16 = 0x117;
const JPEG_START: u16 = 0x201;
const EXIF_WIDTH: u16 = 0xA002;
const EXIF_HEIGHT: u16 = 0xA003;
const DNG_VERSION: u16 = 0xC612;
const DEFAULT_CROP_SIZE: u16 = 0xC620;
/// Panasonic's top, left, bottom and right.
const SENSOR_BORDERS: [u16; 4] = [4, 5, 6, 7];
/// Fujifilm's size without the margins.
const CROPPED_SIZE: u16 = 0x111;

/// Values of `PHOTOMETRIC`: a colour filter array, and linear raw.
const SENSOR_DATA: [u32; 2] = [32803, 34892];
/// Grey, RGB and YCbCr.
const VIEWABLE: [u32; 3] = [1, 2, 6];
/// Values of `COMPRESSION`: Sony's and Nikon's.
const MAKERS_OWN: [u32; 2] = [32767, 34713];
/// Values of `SUBFILE_TYPE`: a preview, and an alternative one.
const PREVIEWS: [u32; 2] = [1, 0x10001];

/// Sensor data looks like the start of a JPEG a few times in a file.
const MOST_JPEG_STARTS: usize = 32;
/// Canon's directories lie within this many bytes of the start.
const CR3_HEAD_BYTES: usize = 256 << 10;

type Size = (u32, u32);

/// Tells the raw files that begin as any TIFF does.
pub fn kind_of_tiff(bytes: &[u8]) -> Result<Format, PictureError> {
    let is_big_tiff = bytes[2..4].contains(&43);
    let directories = if is_big_tiff { None } else { Directory::all(bytes) }.unwrap_or_default();
    let Some(first) = directories.first() else { return Ok(Format::Tiff) };
    let has = |tag, values: [u32; 2]| directories.iter().any(|one| is_one_of(one, tag, &values));
    let has_only_preview = first.number(WIDTH).is_none() && first.number(JPEG_START).is_some();
    let is_raw = has_only_preview || has(PHOTOMETRIC, SENSOR_DATA) || has(COMPRESSION, MAKERS_OWN);
    let make = first.bytes(MAKE).unwrap_or_default().to_ascii_uppercase();
    Ok(match () {
        () if first.number(DNG_VERSION).is_some() => Format::Dng,
        () if is_raw && make.starts_with(b"NIKON") => Format::Nef,
        () if is_raw && (make.starts_with(b"SONY") || make.is_empty()) => Format::Arw,
        () if has_only_preview => return Err(PictureError::unsupported("camera raw of this make")),
        () => Format::Tiff,
    })
}

pub fn read(format: Format, bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let blocks = exif_blocks(format, bytes);
    let directories: Vec<Directory> = blocks.iter().filter_map(|block| Directory::all(block)).flatten().collect();
    let orientation = blocks.first().and_then(|block| exif::orientation(block));
    // The tiles of a lossy DNG are JPEGs too, so its previews are not searched for.
    let previews = if format == Format::Dng { listed_previews(&directories) } else { found_previews(bytes) };
    let preview = match previews.into_iter().max_by_key(|&(size, _)| area(size)) {
        Some((_, preview)) => read_preview(preview, orientation, job)?,
        None if directories.first().is_some_and(is_listed_preview) => tiff::read(bytes, job)?,
        None => return Err(PictureError::damaged("it is camera raw, and cut off or without a preview")),
    };
    let stated = match format {
        Format::Raf => size_in_raf(bytes),
        Format::Rw2 => directories.first().and_then(size_in_rw2),
        _ => directories.iter().find_map(default_crop),
    };
    let true_size =
        stated.filter(|&size| area(size) > 0).unwrap_or_else(|| size_without_margins(&directories, preview.size));
    Ok(Raster { true_size: Some(true_size), ..preview })
}

/// The TIFF structures that describe the shot, the main one first. A RAF has none but its preview's.
pub fn exif_blocks(format: Format, bytes: &[u8]) -> Vec<&[u8]> {
    let in_box = |name: &[u8; 4]| {
        let head = &bytes[..bytes.len().min(CR3_HEAD_BYTES)];
        let start = memmem::find(head, name)?;
        let length = big_endian::<4>(head, start.checked_sub(4)?)? as usize;
        head.get(start + 4..start - 4 + length)
    };
    match format {
        Format::Cr3 => [b"CMT1", b"CMT2"].into_iter().filter_map(in_box).collect(),
        Format::Raf => Vec::new(),
        _ => vec![bytes],
    }
}

/// Fujifilm and Panasonic put the facts of the shot in the first of these.
pub fn found_previews(bytes: &[u8]) -> Vec<(Size, &[u8])> {
    let mut previews = Vec::new();
    let mut rest = bytes;
    for _ in 0..MOST_JPEG_STARTS {
        let is_start = |&at: &usize| matches!(rest.get(at + 3), Some(0xC0..=0xC4 | 0xDB | 0xDD | 0xE0..=0xEF | 0xFE));
        let Some(start) = memmem::find_iter(rest, b"\xFF\xD8\xFF").find(is_start) else { break };
        rest = &rest[start..];
        let whole = Outline::of(rest).ok().filter(Outline::has_every_scan);
        let Some((end, outline)) = whole.and_then(|outline| Some((outline.end?, outline))) else {
            rest = &rest[1..];
            continue;
        };
        // Canon codes the sensor's data as a lossless JPEG.
        if !outline.is_lossless() && outline.rare_variant().is_none() {
            previews.push((outline.size, &rest[..end]));
        }
        rest = &rest[end..];
    }
    previews
}

fn listed_previews<'a>(directories: &[Directory<'a>]) -> Vec<(Size, &'a [u8])> {
    let preview = |directory: &Directory<'a>| {
        let coded =
            directory.part(STRIP_START, STRIP_LENGTH).filter(|_| directory.numbers(STRIP_START).nth(1).is_none())?;
        let is_coded = matches!(Format::sniff(coded), Ok(Format::Jpeg | Format::Jxl));
        is_coded.then_some((size(directory, WIDTH, HEIGHT)?, coded))
    };
    directories.iter().filter(|one| is_listed_preview(one)).filter_map(preview).collect()
}

fn is_listed_preview(directory: &Directory) -> bool {
    is_one_of(directory, SUBFILE_TYPE, &PREVIEWS) && is_one_of(directory, PHOTOMETRIC, &VIEWABLE)
}

/// A preview lies as the sensor did, so the raw file's orientation counts before its own.
fn read_preview(preview: &[u8], orientation: Option<Orientation>, job: &mut Job) -> Result<Raster, PictureError> {
    if Format::sniff(preview) == Ok(Format::Jpeg) {
        return jpeg::read_turned(preview, orientation, job);
    }
    let raster = jxl::read(preview, job)?;
    Ok(Raster { orientation: orientation.unwrap_or(raster.orientation), ..raster })
}

/// The largest size that the file states is the sensor's. One that is only a little smaller is the picture's.
fn size_without_margins(directories: &[Directory], preview: Size) -> Size {
    let stated = directories.iter().flat_map(|one| [size(one, WIDTH, HEIGHT), size(one, EXIF_WIDTH, EXIF_HEIGHT)]);
    let sizes: Vec<Size> = stated.flatten().chain([preview]).collect();
    let largest = sizes.iter().copied().map(area).max().unwrap_or(0);
    sizes.into_iter().filter(|&size| area(size) >= largest / 5 * 4).min_by_key(|&size| area(size)).unwrap_or(preview)
}

fn default_crop(directory: &Directory) -> Option<Size> {
    let mut sides = directory.numbers(DEFAULT_CROP_SIZE);
    sides.next().zip(sides.next())
}

fn size_in_rw2(directory: &Directory) -> Option<Size> {
    let [top, left, bottom, right] = SENSOR_BORDERS.map(|tag| directory.number(tag));
    right?.checked_sub(left?).zip(bottom?.checked_sub(top?))
}

/// The header points to a list of records, each with a tag and a length.
fn size_in_raf(bytes: &[u8]) -> Option<Size> {
    let list = big_endian::<4>(bytes, 92)? as usize;
    let following = |&record: &usize| Some(record + 4 + big_endian::<2>(bytes, record + 2)? as usize);
    let mut records = std::iter::successors(Some(list + 4), following).take(big_endian::<4>(bytes, list)? as usize);
    let record = records.find(|&record| big_endian::<2>(bytes, record) == Some(CROPPED_SIZE.into()))?;
    big_endian::<2>(bytes, record + 6).zip(big_endian::<2>(bytes, record + 4))
}

fn big_endian<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<u32> {
    Some(bytes.get(at..at + BYTES)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
}

fn is_one_of(directory: &Directory, tag: u16, values: &[u32]) -> bool {
    directory.number(tag).is_some_and(|value| values.contains(&value))
}

fn size(directory: &Directory, width: u16, height: u16) -> Option<Size> {
    directory.number(width).zip(directory.number(height))
}

fn area((width, height): Size) -> u64 {
    u64::from(width) * u64::from(height)
}
