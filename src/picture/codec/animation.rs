//! What lies past the first frame of a PNG or a GIF, where the decoder stops reading.

/// Each chunk's type and data, up to the last one or to where the file ends. A chunk that is cut off has no data.
fn png_chunks(bytes: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let mut rest = bytes.get(8..);
    std::iter::from_fn(move || {
        let (length, body) = rest?.split_first_chunk().filter(|(_, body)| !body.starts_with(b"IEND"))?;
        let length = u32::from_be_bytes(*length) as usize;
        rest = body.get(8 + length..);
        Some((body.get(..4).unwrap_or_default(), rest.map(|_| &body[4..4 + length])))
    })
}

/// Whether a PNG ends inside a chunk, before its last one.
pub fn png_is_cut_off(bytes: &[u8]) -> bool {
    bytes.len() < 8 || png_chunks(bytes).any(|(_, data)| data.is_none())
}

/// It may come after the pixels.
pub fn png_exif(bytes: &[u8]) -> Option<&[u8]> {
    png_chunks(bytes).find(|(kind, _)| kind == b"eXIf")?.1
}

/// `None` if it ends inside a block. Like browsers, this does without the trailer.
pub fn gif_frames(bytes: &[u8]) -> Option<usize> {
    let palette_length = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6_usize << (flags & 7) };
    let mut rest = bytes.get(13 + palette_length(*bytes.get(10)?)..)?;
    let mut frames = 0;
    loop {
        frames += usize::from(rest.starts_with(b","));
        rest = match rest {
            [b'!', ..] => rest.get(2..)?,
            [b',', ..] => rest.get(11 + palette_length(*rest.get(9)?)..)?,
            _ => return Some(frames),
        };
        while let length @ 1.. = *rest.first()? {
            rest = rest.get(1 + usize::from(length)..)?;
        }
        rest = &rest[1..];
    }
}
