//! The descriptors that need no model.

use std::sync::LazyLock;

use super::working::Working;
use super::{Descriptor, Producer, Scaling, classic, layout, mth, regions};

pub const CLASSIC: &str = "classic";
pub const REGIONS: &str = "regions";
pub const MTH: &str = "mth";
pub const LAYOUT: &str = "layout";

/// The weights of `combined`. Each applies to a distance divided by its mean over random pairs of the library.
pub const COMBINED: [(&str, f32); 4] = [(CLASSIC, 0.45), (REGIONS, 0.05), (MTH, 0.1), (LAYOUT, 0.4)];

struct Recipe {
    name: &'static str,
    /// Raised whenever the raw values change, so that stored libraries recompute them.
    version: u32,
    scaling: fn() -> Scaling,
    describe: fn(&Working) -> Vec<f32>,
}

/// A table orders its rows by the first.
const RECIPES: [Recipe; 4] = [
    Recipe { name: CLASSIC, version: 1, scaling: || gaussian(&classic::WEIGHTS), describe: classic::describe },
    Recipe { name: REGIONS, version: 1, scaling: || gaussian(&regions::WEIGHTS), describe: regions::describe },
    Recipe { name: MTH, version: 1, scaling: || Scaling::Histogram, describe: |image| mth::describe(&image.fine.rgb) },
    Recipe { name: LAYOUT, version: 1, scaling: || gaussian(&layout::WEIGHTS), describe: layout::describe },
];

pub static BUILT_IN: LazyLock<[Descriptor; 4]> = LazyLock::new(|| {
    let blank = Working::new(&image::RgbImage::new(1, 1));
    RECIPES.map(|recipe| Descriptor {
        name: recipe.name.into(),
        version: recipe.version,
        dimensions: (recipe.describe)(&blank).len(),
        scaling: Some((recipe.scaling)()),
        producer: Producer::BuiltIn,
    })
});

pub(super) fn describe(name: &str, working: &Working) -> Option<Vec<f32>> {
    let recipe = RECIPES.iter().find(|recipe| recipe.name == name)?;
    Some((recipe.describe)(working))
}

fn gaussian(weights: &[f32]) -> Scaling {
    Scaling::Gaussian { weights: weights.to_vec() }
}
