//! Mends what was stored about pictures that an earlier decoder read wrongly.

use rayon::prelude::*;

use super::stages::Due;
use super::verification::Specimen;
use crate::descriptor::Describer;
use crate::descriptor::neural::Urgency;
use crate::edit::findings::{Finding, Seen};
use crate::edit::pictures::NewPicture;
use crate::error::Result;
use crate::library::Library;
use crate::record::{Image, Original};

pub fn find_misread(library: &Library, due: &[Due]) -> Result<Vec<(Seen, Finding)>> {
    let of_one = |one: &Due| {
        Ok(reread(library, &one.image)?.map(|picture| (Seen::from(&*one.image), Finding::Misread(Box::new(picture)))))
    };
    due.par_iter().filter_map(|one| of_one(one).transpose()).collect()
}

/// `None` if it looks as it did, or cannot be read.
fn reread(library: &Library, image: &Image) -> Result<Option<NewPicture>> {
    let extractor = &library.engine.extractor;
    let file = library.file(Specimen::stored(image))?;
    let Some(decoded) = file.and_then(|file| extractor.decoder.decode(&file, None).ok()) else { return Ok(None) };
    let fingerprint = Describer::new(&decoded.picture).fingerprint();
    let original = Original { width: decoded.width, height: decoded.height, fingerprint, ..image.original.clone() };
    if original == image.original {
        return Ok(None);
    }
    if library.storage.blobs.thumbnail(&original.hash)?.is_some() {
        library.draw_kept_thumbnail(image)?;
    }
    let description = extractor.describe(&decoded.picture, &extractor.descriptors, Urgency::Background);
    Ok(Some(NewPicture { original, vectors: description.vectors }))
}
