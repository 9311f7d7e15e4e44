use std::path::Path;

use image::RgbImage;
use lookalike::descriptor::{Fingerprint, fingerprint};

use crate::pictures::{EDITS, describer, flat, product, scene};

fn print(image: &RgbImage) -> Fingerprint {
    describer(image).fingerprint()
}

fn groups(prints: &[Fingerprint]) -> Vec<Vec<usize>> {
    fingerprint::groups(&prints.iter().collect::<Vec<_>>())
}

fn assert_all_apart(images: &[RgbImage]) {
    let prints: Vec<_> = images.iter().map(print).collect();
    for (at, own) in prints.iter().enumerate() {
        assert_eq!(prints[..at].iter().position(|other| own.is_copy_of(other)), None, "picture {at}");
    }
}

#[test]
fn edited_copies_are_grouped_with_their_original() {
    let originals: Vec<_> = (0..12).map(|seed| scene(seed, 0)).chain([product([200, 30, 30])]).collect();
    let copies = EDITS.iter().flat_map(|edit| originals.iter().map(edit));
    let prints: Vec<_> = originals.iter().cloned().chain(copies).map(|image| print(&image)).collect();
    let family = |original| (original..prints.len()).step_by(originals.len()).collect::<Vec<_>>();
    assert_eq!(groups(&prints), (0..originals.len()).map(family).collect::<Vec<_>>());
}

#[test]
fn the_same_scene_a_moment_later_is_not_a_copy() {
    for seed in 0..8 {
        assert_all_apart(&[scene(seed, 0), scene(seed, 3)]);
    }
}

#[test]
fn a_product_in_another_colour_is_not_a_copy() {
    // The first three are equally bright.
    let colours = [[200, 30, 30], [30, 117, 30], [60, 60, 240], [0; 3], [10, 10, 50], [90; 3], [180; 3]];
    assert_all_apart(&colours.map(product));
}

#[test]
fn flat_pictures_are_copies_only_in_one_colour_and_shape() {
    let colours = [[0; 3], [10; 3], [245; 3], [255; 3], [255, 0, 0], [0, 130, 0], [255, 255, 240]];
    assert_all_apart(&colours.map(flat));
    assert_all_apart(&[RgbImage::new(40, 40), RgbImage::new(40, 30)]);
    for image in colours.map(flat) {
        assert_eq!(groups(&[print(&image), print(&EDITS[0](&image)), print(&EDITS[1](&image))]), [[0, 1, 2]]);
    }
}

#[test]
fn small_changes_do_not_chain_black_to_white() {
    let greys: Vec<_> = (0..=255).map(|level| print(&flat([level; 3]))).collect();
    assert_eq!(groups(&greys).iter().map(Vec::len).max(), Some(4));
}

#[test]
fn a_crowd_of_identical_pictures_is_one_group() {
    let pair = [print(&scene(1, 0)), print(&flat([255; 3]))];
    let crowd: Vec<_> = pair.iter().cycle().take(100_000).cloned().collect();
    assert_eq!(groups(&crowd).iter().map(Vec::len).collect::<Vec<_>>(), [50_000; 2]);
    assert!(groups(&pair).is_empty() && groups(&[]).is_empty());
}

#[test]
fn a_fingerprint_is_small_and_survives_storage() {
    let original = print(&scene(5, 0));
    assert!(size_of::<Fingerprint>() <= 128);
    assert_eq!(serde_json::from_slice::<Fingerprint>(&serde_json::to_vec(&original).unwrap()).unwrap(), original);
}

#[test]
#[ignore = "needs ../shared/data/corel1k"]
fn edited_copies_of_photographs_are_found_and_no_others() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/corel1k");
    let files = walkdir::WalkDir::new(folder).min_depth(2).sort_by_file_name();
    let (mut prints, mut photo_of) = (Vec::new(), Vec::new());
    for (photo, file) in files.into_iter().enumerate() {
        let original = image::open(file.unwrap().path()).unwrap().into_rgb8();
        let copy = (photo % 5 == 0).then(|| EDITS[photo / 5 % EDITS.len()](&original));
        prints.extend([original].iter().chain(&copy).map(print));
        photo_of.resize(prints.len(), photo);
    }
    assert_eq!(prints.len(), 1200);
    let one_photo = |group: &Vec<usize>| group.iter().all(|&member| photo_of[member] == photo_of[group[0]]);
    let (right, mixed): (Vec<_>, Vec<_>) = groups(&prints).into_iter().partition(one_photo);
    println!("{} of 200 copies found, {} groups join different photos", right.len(), mixed.len());
    assert!(right.len() >= 190 && mixed.len() <= 2);
}
