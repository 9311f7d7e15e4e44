//! Whether an animation is cut off, and how long it is. Only its first frame is decoded, which tells neither.

/// Whether a PNG ends inside a chunk, before its last one.
pub fn png_is_cut_off(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(8..);
    while let Some(chunk) = rest {
        match chunk.split_first_chunk() {
            Some((length, body)) if !body.starts_with(b"IEND") => {
                rest = body.get(8 + u32::from_be_bytes(*length) as usize..);
            }
            _ => return false,
        }
    }
    true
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
