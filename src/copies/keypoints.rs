//! The spots by which a picture is recognised: a few for each stored picture, and many for a query.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use itertools::Itertools;

use super::blobs::{Blob, ScaleSpace};
use super::code::{self, Code, REACH};
use super::grey::{Point, luma_at, size_with_area};
use crate::descriptor::plane::Plane;
use crate::descriptor::{Descriptor, Producer};
use crate::picture::{Bounds, Picture};

/// Its version is raised whenever the stored values change.
pub static KEYPOINTS: LazyLock<Descriptor> = LazyLock::new(|| Descriptor {
    name: "keypoints".into(),
    version: 1,
    dimensions: 0,
    scaling: None,
    producer: Producer::BuiltIn,
});

/// The size at which a query, and a picture that it may match, are decoded.
pub const FOR_MATCHING: Bounds = Bounds { shorter: 448, longer: 2048 };

const KEPT: usize = 128;
/// Every stored picture is seen with this many pixels, whatever its own size.
const STORED_AREA: f32 = 32_000.0;
/// A query is seen larger, since the picture that it shares may be a small part of it.
const QUERY_AREAS: (f32, f32) = (64_000.0, 200_000.0);
const PIXELS_PER_QUERY_KEYPOINT: f32 = 130.0;
/// Each cell of a grid gives its strongest blobs in turn. Otherwise a caption would take them all.
const KEYPOINTS_PER_CELL: f32 = 6.0;

const BYTES: usize = 13;
const STEPS_PER_OCTAVE: f32 = 32.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keypoint {
    pub centre: Point,
    pub scale: f32,
    pub angle: f32,
    pub code: Code,
}

/// Those of a stored picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Keypoints {
    /// The size at which the picture was seen.
    pub size: Point,
    pub all: Vec<Keypoint>,
}

/// A picture that is being looked for.
pub struct Sought {
    pub(super) grey: Plane,
    /// How many pixels of `grey` one of the picture's own spans, if it was enlarged.
    pub(super) enlargement: f32,
    /// As it is, and in a mirror.
    pub(super) keypoints: [Vec<Keypoint>; 2],
    /// For each keypoint, the bits of its key that may be otherwise in a copy.
    pub(super) doubtful: Vec<u32>,
}

impl Keypoints {
    pub fn of(picture: &Picture) -> Self {
        let grey = grey_with_area(picture, STORED_AREA);
        Self { size: size_of_plane(&grey), all: find(&grey, KEPT).into_iter().map(|(keypoint, _)| keypoint).collect() }
    }

    /// The width and the height, and then each keypoint's code, place, scale and angle. All are little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.size.map(|side| (side as u16).to_le_bytes()).concat();
        for Keypoint { centre, scale, angle, code } in &self.all {
            bytes.extend(&code.0.to_le_bytes()[..code::BITS / 8]);
            for (place, side) in centre.iter().zip(self.size) {
                bytes.extend(((place / side * 65536.0) as u16).to_le_bytes());
            }
            bytes.push((scale.log2() * STEPS_PER_OCTAVE).round() as u8);
            bytes.push((angle / TAU * 256.0).round() as i32 as u8);
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let number = |pair: &[u8]| f32::from(u16::from_le_bytes([pair[0], pair[1]]));
        let (head, rest) = bytes.split_first_chunk().unwrap_or((&[0; 4], &[]));
        let size = [number(head), number(&head[2..])];
        let keypoint = |bytes: &[u8; BYTES]| Keypoint {
            code: Code(u64::from_le_bytes(bytes.as_chunks().0[0]) % (1 << code::BITS)),
            centre: [number(&bytes[7..]) / 65536.0 * size[0], number(&bytes[9..]) / 65536.0 * size[1]],
            scale: (f32::from(bytes[11]) / STEPS_PER_OCTAVE).exp2(),
            angle: f32::from(bytes[12]) / 256.0 * TAU,
        };
        Self { size, all: rest.as_chunks().0.iter().map(keypoint).collect() }
    }
}

impl Sought {
    pub fn new(picture: &Picture) -> Self {
        let own_area = picture.rgb().width() as f32 * picture.rgb().height() as f32;
        let area = own_area.clamp(QUERY_AREAS.0, QUERY_AREAS.1);
        let grey = grey_with_area(picture, area);
        let (plain, doubtful): (Vec<Keypoint>, _) =
            find(&grey, (area / PIXELS_PER_QUERY_KEYPOINT) as usize).into_iter().unzip();
        let mirror = |keypoint: &Keypoint| Keypoint {
            centre: [grey.width as f32 - keypoint.centre[0], keypoint.centre[1]],
            scale: keypoint.scale,
            angle: PI - keypoint.angle,
            code: keypoint.code.mirrored(),
        };
        let mirrored = plain.iter().map(mirror).collect();
        Self { enlargement: (area / own_area).sqrt().max(1.0), keypoints: [plain, mirrored], doubtful, grey }
    }
}

pub(super) fn size_of_plane(plane: &Plane) -> Point {
    [plane.width as f32, plane.height as f32]
}

fn grey_with_area(picture: &Picture, area: f32) -> Plane {
    luma_at(picture, size_with_area(picture.rgb().dimensions(), area))
}

/// Each with its doubtful bits.
fn find(grey: &Plane, count: usize) -> Vec<(Keypoint, u32)> {
    let size = size_of_plane(grey);
    let space = ScaleSpace::new(grey);
    let mut blobs = space.blobs();
    blobs.retain(|blob| {
        let margin = 0.7 * REACH * blob.scale;
        blob.centre.iter().zip(size).all(|(&place, side)| place >= margin && place + margin <= side)
    });
    let describe = |blob: Blob| {
        let (plane, span) = space.plane_for(&blob);
        let found = code::surroundings(plane, blob.centre.map(|place| place / span), blob.scale / span);
        (Keypoint { centre: blob.centre, scale: blob.scale, angle: found.angle, code: found.code }, found.doubtful)
    };
    spread(blobs, size, count).map(describe).collect()
}

fn spread(mut blobs: Vec<Blob>, [width, height]: Point, count: usize) -> impl Iterator<Item = Blob> {
    let cell = (width * height * KEYPOINTS_PER_CELL / count as f32).sqrt();
    let columns = (width / cell) as usize + 1;
    let mut taken = vec![0_u32; columns * ((height / cell) as usize + 1)];
    blobs.sort_unstable_by(|one, other| other.strength.total_cmp(&one.strength));
    let with_turn = blobs.into_iter().map(|blob| {
        let turn = &mut taken[(blob.centre[1] / cell) as usize * columns + (blob.centre[0] / cell) as usize];
        *turn += 1;
        (*turn, blob)
    });
    with_turn.sorted_by_key(|(turn, _)| *turn).take(count).map(|(_, blob)| blob)
}
