//! Which descriptors this server searches, and at which versions.

use serde::{Deserialize, Serialize};

use crate::descriptor::neural::Model;
use crate::descriptor::{Describer, Kind};
use crate::picture::Picture;
use crate::store::Vector;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub kind: Kind,
    pub version: u32,
    pub dimensions: usize,
}

impl Column {
    /// This column's vector among an image's; one of another version or model does not count.
    pub fn find<'a>(&self, vectors: &'a [Vector]) -> Option<&'a Vector> {
        vectors.iter().find(|vector| vector.kind == self.kind && vector.version == self.version)
    }
}

/// A column for each [`Kind`], in order; the last is there only with a model.
#[derive(Clone, Debug)]
pub struct Lineup(Vec<Column>);

impl Lineup {
    pub fn new(model: Option<&Model>) -> Self {
        let blank = Describer::new(&Picture::new(image::RgbImage::new(1, 1)));
        let built_in = Kind::BUILT_IN
            .into_iter()
            .filter_map(|kind| Some(Column { kind, version: kind.version(), dimensions: blank.vector(kind)?.len() }));
        let neural = model.map(|model| Column {
            kind: Kind::Neural,
            version: model.identity().wrapping_add(Kind::Neural.version()),
            dimensions: model.dimensions(),
        });
        Self(built_in.chain(neural).collect())
    }

    pub fn columns(&self) -> &[Column] {
        &self.0
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.0.iter().map(|column| column.kind).collect()
    }

    pub fn column(&self, kind: Kind) -> Option<&Column> {
        self.0.get(kind as usize)
    }

    pub fn lacking(&self, vectors: &[Vector]) -> Vec<Kind> {
        self.0.iter().filter(|column| column.find(vectors).is_none()).map(|column| column.kind).collect()
    }
}
