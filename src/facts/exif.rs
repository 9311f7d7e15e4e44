//! What Exif blocks say.

use std::borrow::Cow;

use exif::{Context, Exif, In, Reader, Tag, Value};

use super::date::to_iso_8601;
use super::{Said, text};

/// Windows writes these two.
const RATING: Tag = Tag(Context::Tiff, 0x4746);
const KEYWORDS: Tag = Tag(Context::Tiff, 0x9C9E);

pub fn read(blocks: Vec<Cow<[u8]>>) -> Said {
    let blocks: Vec<Exif> = blocks.into_iter().filter_map(parse).collect();
    // Raw files keep some fields in another directory than the standard's.
    let value = |tag: Tag| {
        let tags = [tag, Tag(Context::Tiff, tag.number())];
        let field = blocks.iter().find_map(|block| tags.iter().find_map(|&tag| block.get_field(tag, In::PRIMARY)));
        field.map(|field| &field.value)
    };
    let words = |tag| match value(tag)? {
        Value::Ascii(texts) => Some(text(texts.first()?)),
        _ => None,
    };
    let date = |tag, offset| {
        let offset = words(offset).filter(|offset| offset.starts_with(['+', '-']));
        to_iso_8601(&(words(tag)? + &offset.unwrap_or_default()))
    };
    let keywords = match value(KEYWORDS) {
        Some(Value::Byte(bytes)) => encoding_rs::UTF_16LE.decode(bytes).0.split(';').map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    Said {
        taken: date(Tag::DateTimeOriginal, Tag::OffsetTimeOriginal),
        created: date(Tag::DateTimeDigitized, Tag::OffsetTimeDigitized),
        make: words(Tag::Make),
        model: words(Tag::Model),
        lens: words(Tag::LensModel),
        rating: value(RATING).and_then(|stars| stars.get_uint(0)?.try_into().ok()),
        keywords,
    }
}

fn parse(block: Cow<[u8]>) -> Option<Exif> {
    let mut block = block.into_owned();
    // Olympus and Panasonic have a number of their own here.
    let forty_two = if block.starts_with(b"II") { [42, 0] } else { [0, 42] };
    block.get_mut(2..4)?.copy_from_slice(&forty_two);
    Reader::new().continue_on_error(true).read_raw(block).or_else(|error| error.distill_partial_result(drop)).ok()
}
