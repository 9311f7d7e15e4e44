//! Mends what was stored about pictures that an earlier decoder read wrongly, or without their facts.

use rayon::prelude::*;

use super::stages::Due;
use super::verification::Specimen;
use crate::descriptor::Describer;
use crate::descriptor::neural::Urgency;
use crate::edit::findings::{Finding, Seen};
use crate::edit::pictures::NewPicture;
use crate::error::Result;
use crate::library::Library;
use crate::picture::Decoded;
use crate::record::{Image, Original};

pub fn find_misread(library: &Library, due: &[Due]) -> Result<Vec<(Seen, Finding)>> {
    let of_one = |one: &Due| {
        Ok(reread(library, &one.image)?.map(|picture| (Seen::from(&*one.image), Finding::Misread(Box::new(picture)))))
    };
    due.par_iter().filter_map(|one| of_one(one).transpose()).collect()
}

/// `None` if it reads as it did, or cannot be read.
fn reread(library: &Library, image: &Image) -> Result<Option<NewPicture>> {
    let extractor = &library.engine.extractor;
    let Some(file) = library.file(Specimen::stored(image))? else { return Ok(None) };
    let Ok(decoded) = extractor.decoder.decode(&file, None) else { return Ok(None) };
    let Decoded { format, width, height, .. } = decoded;
    let fingerprint = Describer::new(&decoded.picture).fingerprint();
    let seen = Original { format, width, height, fingerprint, ..image.original.clone() };
    let looks_the_same = seen == image.original;
    let original = Original { embedded: extractor.facts(format, &file)?, ..seen };
    if looks_the_same {
        return Ok((original != image.original).then(|| NewPicture { original, vectors: Vec::new() }));
    }
    if library.storage.blobs.thumbnail(&original.hash)?.is_some() {
        library.draw_kept_thumbnail(image)?;
    }
    let description = extractor.describe(&decoded.picture, &extractor.descriptors, Urgency::Background);
    Ok(Some(NewPicture { original, vectors: description.vectors }))
}
