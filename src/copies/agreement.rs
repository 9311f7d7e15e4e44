//! Lets the pixels decide whether two aligned pictures share a picture.
//!
//! They are compared in small windows, since one correlation over the whole would be spoilt by a caption.

use itertools::Itertools;

use super::grey::{Point, luma};
use super::homography::Homography;
use super::keypoints::{Sought, size_of_plane};
use super::outline::{Bounds, Outline, WHOLE, bounds_of, corners};
use super::overlay::{Overlay, Window};
use crate::picture::Picture;

/// The pixels with which an overlap is seen. Lines of text all look alike in the first.
const PHOTO_AREA: f32 = 28_000.0;
const DRAWN_AREA: f32 = 200_000.0;

/// The root mean square, in grey levels, below which a window is blank.
const FAINTEST: f32 = 1.5;
const AGREES: f32 = 0.85;
const CONTRADICTS: f32 = 0.7;

/// Photographs share a picture if this many windows agree, and that is this much of those that could.
const FEWEST_WINDOWS: usize = 12;
const PHOTO_SHARE: f32 = 0.2;
/// The least overlap, as a share of one of the two pictures.
const PHOTO_OVERLAP: f32 = 0.3;
/// A photo that covers less of the overlap than this is a badge or a banner, if this much around it conflicts.
const BADGE_AREA: f32 = 0.4;
const BADGE_CONFLICTS: f32 = 0.3;
/// Text and drawings are what templates are made of, so they count only if next to nothing speaks against them.
const DRAWN_OVERLAP: f32 = 0.5;
const DRAWN_SHARE: f32 = 0.5;
const DRAWN_CONFLICTS: f32 = 0.01;

/// What a query and a stored picture share.
#[derive(Clone, Debug, PartialEq)]
pub struct Shared {
    /// How much of the detail there is the same in both, from 0 to 1.
    pub score: f32,
    pub is_mirrored: bool,
    /// In fractions of each picture.
    pub query_corners: [Point; 4],
    pub image_corners: [Point; 4],
}

impl Shared {
    pub fn whole() -> Self {
        Self { score: 1.0, is_mirrored: false, query_corners: corners(WHOLE), image_corners: corners(WHOLE) }
    }
}

/// The windows that have detail in either picture.
struct Evidence {
    agreeing: Vec<Window>,
    differing: Vec<Window>,
}

/// `alignment` leads from fractions of the stored picture to pixels of the query's grey plane.
pub fn shared_part(sought: &Sought, stored: &Picture, alignment: Homography) -> Option<Shared> {
    let [width, height] = size_of_plane(&sought.grey);
    let to_query = alignment.then(Homography::stretch(1.0 / width, 1.0 / height));
    let overlap = Outline::new(WHOLE, to_query)?;
    let extent = overlap.area().max(overlap.mapped(to_query).area());
    if extent < PHOTO_OVERLAP {
        return None;
    }
    let stored = luma(stored);
    let look = |area| Some(Evidence::new(Overlay::new(sought, &stored, alignment, overlap.bounds(), area)?.windows()));
    let evidence = look(PHOTO_AREA)?;
    let may_be_same_drawing = || extent >= DRAWN_OVERLAP && evidence.share() >= DRAWN_SHARE;
    let is_shared = evidence.shows_same_photo(overlap.bounds())
        || (may_be_same_drawing() && look(DRAWN_AREA)?.shows_same_drawing());
    if !is_shared {
        return None;
    }
    let image_corners = Outline::new(evidence.bounds(), to_query)?.quadrilateral();
    let tidy = |corner: Point| corner.map(|place| (place.clamp(0.0, 1.0) * 1e4).round() / 1e4);
    Some(Shared {
        score: evidence.share(),
        is_mirrored: to_query.area_gain([0.0; 2]) < 0.0,
        query_corners: image_corners.map(|corner| tidy(to_query.apply(corner))),
        image_corners: image_corners.map(tidy),
    })
}

impl Evidence {
    fn new(windows: Vec<Window>) -> Self {
        let detailed = windows.into_iter().filter(|window| window.detail[0].max(window.detail[1]) > FAINTEST);
        let (agreeing, differing) = detailed.partition(|window| window.correlation > AGREES);
        Self { agreeing, differing }
    }

    fn share(&self) -> f32 {
        self.agreeing.len() as f32 / (self.agreeing.len() + self.differing.len()).max(1) as f32
    }

    fn shows_same_photo(&self, overlap: Bounds) -> bool {
        let photos = self.agreeing.iter().filter(|window| !window.is_drawn).collect_vec();
        let count = photos.len() as f32;
        if photos.len() < FEWEST_WINDOWS || count < PHOTO_SHARE * (count + self.differing.len() as f32) {
            return false;
        }
        let core = bounds_of_most(&photos);
        let around = self.differing.iter().filter(|window| is_outside(window, core));
        area(core) >= BADGE_AREA * area(overlap) || conflicts(around) as f32 <= BADGE_CONFLICTS * count
    }

    fn shows_same_drawing(&self) -> bool {
        self.agreeing.len() >= FEWEST_WINDOWS
            && self.share() >= DRAWN_SHARE
            && conflicts(self.differing.iter()) as f32 <= DRAWN_CONFLICTS * self.agreeing.len() as f32
    }

    /// All of the overlap, unless what agrees is the smaller part of it.
    fn bounds(&self) -> Bounds {
        let agreeing = bounds_of(self.agreeing.iter().flat_map(|window| window.bounds));
        let outside = self.differing.iter().filter(|window| is_outside(window, agreeing));
        if conflicts(outside) > self.agreeing.len() / 2 { agreeing } else { WHOLE }
    }
}

/// How many of these differing windows cannot be explained by writing on one of the two pictures.
fn conflicts<'a>(windows: impl Iterator<Item = &'a Window>) -> usize {
    let contradicting = windows.filter(|window| window.correlation < CONTRADICTS).collect_vec();
    let blank_in = |side: usize| contradicting.iter().filter(|window| window.detail[side] < FAINTEST).count();
    contradicting.len() - blank_in(0).max(blank_in(1))
}

/// Without the few that lie furthest out on each side, which may agree by chance.
fn bounds_of_most(windows: &[&Window]) -> Bounds {
    let strays = windows.len() / 32;
    let sorted =
        |end: usize, axis: usize| windows.iter().map(move |window| window.bounds[end][axis]).sorted_by(f32::total_cmp);
    [
        [0, 1].map(|axis| sorted(0, axis).nth(strays).unwrap_or(0.0)),
        [0, 1].map(|axis| sorted(1, axis).nth_back(strays).unwrap_or(0.0)),
    ]
}

fn is_outside(window: &Window, [least, most]: Bounds) -> bool {
    (0..2).any(|axis| window.bounds[0][axis] < least[axis] || window.bounds[1][axis] > most[axis])
}

fn area([least, most]: Bounds) -> f32 {
    (most[0] - least[0]) * (most[1] - least[1])
}
