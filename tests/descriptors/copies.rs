use image::RgbImage;
use lookalike::descriptor::Fingerprint;

use crate::pictures::{EDITS, describer, flat, product, scene};

fn print(image: &RgbImage) -> Fingerprint {
    describer(image).fingerprint()
}

fn proposes(one: &RgbImage, other: &RgbImage) -> bool {
    let [one, other] = [one, other].map(print);
    one.may_be_copy_of(&other) && one.keys_of_copies().any(|key| other.keys().any(|theirs| theirs == key))
}

#[test]
fn copies_are_proposed_in_both_directions() {
    for original in (0..12).map(|seed| scene(seed, 0)).chain([product([200, 30, 30]), flat([0; 3]), flat([255; 3])]) {
        for copy in EDITS.map(|edit| edit(&original)) {
            assert!(proposes(&original, &copy) && proposes(&copy, &original));
        }
    }
}

#[test]
fn other_scenes_colours_and_shapes_are_not() {
    assert!((1..12).all(|seed| !proposes(&scene(0, 0), &scene(seed, 0))));
    // These two are equally bright.
    assert!(!proposes(&product([200, 30, 30]), &product([30, 117, 30])));
    assert!(!proposes(&RgbImage::new(40, 40), &RgbImage::new(40, 30)));
}

#[test]
fn a_fingerprint_is_small_and_survives_storage() {
    let original = print(&scene(5, 0));
    assert!(size_of::<Fingerprint>() <= 128);
    assert_eq!(serde_json::from_slice::<Fingerprint>(&serde_json::to_vec(&original).unwrap()).unwrap(), original);
}
