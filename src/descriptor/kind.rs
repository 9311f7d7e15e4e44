//! The descriptors as data: name, version and metric.

use serde::{Deserialize, Serialize};

use super::{classic, layout, regions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Classic,
    Regions,
    Mth,
    Layout,
    Neural,
}

/// How the index turns raw vectors into distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    /// Each component is centred on the library's mean, divided by 3σ, clipped to ±1 and multiplied by its weight;
    /// then squared Euclidean distance.
    Gaussian { weights: &'static [f32] },
    /// Chi-square distance on non-negative bins that sum to 1.
    Histogram,
    /// Squared Euclidean distance on vectors of length 1.
    Unit,
}

/// The weights of `combined`. Each applies to a distance divided by its mean over random pairs of the library.
pub const COMBINED: [(Kind, f32); 4] =
    [(Kind::Classic, 0.45), (Kind::Regions, 0.05), (Kind::Mth, 0.1), (Kind::Layout, 0.4)];

impl Kind {
    pub const ALL: [Self; 5] = [Self::Classic, Self::Regions, Self::Mth, Self::Layout, Self::Neural];
    /// The descriptors that need no model.
    pub const BUILT_IN: [Self; 4] = [Self::Classic, Self::Regions, Self::Mth, Self::Layout];

    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Regions => "regions",
            Self::Mth => "mth",
            Self::Layout => "layout",
            Self::Neural => "neural",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// Raised whenever the descriptor's raw values change, so that stored libraries recompute them.
    pub fn version(self) -> u32 {
        match self {
            Self::Classic | Self::Regions | Self::Mth | Self::Layout | Self::Neural => 1,
        }
    }

    pub fn scaling(self) -> Scaling {
        match self {
            Self::Classic => Scaling::Gaussian { weights: &classic::WEIGHTS },
            Self::Regions => Scaling::Gaussian { weights: &regions::WEIGHTS },
            Self::Mth => Scaling::Histogram,
            Self::Layout => Scaling::Gaussian { weights: &layout::WEIGHTS },
            Self::Neural => Scaling::Unit,
        }
    }
}
