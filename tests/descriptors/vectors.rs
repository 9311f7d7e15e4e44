use std::collections::HashSet;

use image::{Rgb, RgbImage, imageops};
use lookalike::descriptor::{BUILT_IN, CLASSIC, COMBINED, LAYOUT, NEURAL, REGIONS, Scaling, classic, segmentation};
use lookalike::picture::Picture;

use crate::pictures::{EDITS, describer, flat, scene};

fn distance(kind: &str, a: &RgbImage, b: &RgbImage) -> f32 {
    let [a, b] = [a, b].map(|image| describer(image).vector(kind).unwrap());
    a.iter().zip(&b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[test]
fn every_shape_of_picture_gives_vectors_that_fit_their_scaling() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut images = vec![flat([0; 3]), flat([255; 3]), flat([255, 0, 1]), scene(1, 0)];
    for (width, height) in [(1, 1), (1, 1024), (1024, 1), (2, 3), (127, 129), (128, 128), (1024, 256)] {
        images.push(RgbImage::from_fn(width, height, |_, _| Rgb([(); 3].map(|()| random.u8(..)))));
        images.push(RgbImage::from_fn(width, height, |x, y| Rgb([if (x + y) % 4 < 2 { 0 } else { 255 }; 3])));
    }
    for image in images {
        let (describer, size) = (describer(&image), image.dimensions());
        for descriptor in &*BUILT_IN {
            let kind = &*descriptor.name;
            let vector = describer.vector(kind).unwrap();
            assert!(vector.iter().all(|value| value.abs() <= 10.0), "{kind:?} of {size:?}: {vector:?}");
            if let Scaling::Gaussian { weights } = descriptor.scaling.as_ref().unwrap() {
                assert_eq!(vector.len(), weights.len(), "{kind:?}");
            } else {
                assert_eq!((&descriptor.scaling, vector.len()), (&Some(Scaling::Histogram), 82));
                assert!((vector.iter().sum::<f32>() - 1.0).abs() < 1e-5);
            }
        }
        assert_eq!(describer.vector(NEURAL), None);
        assert!(describer.fingerprint().may_be_copy_of(&describer.fingerprint()));
        assert!(!segmentation(&Picture::new(image)).rgb().is_empty());
    }
}

#[test]
fn an_edited_copy_is_nearer_than_any_other_picture() {
    let original = scene(0, 0);
    for descriptor in &*BUILT_IN {
        let kind = &*descriptor.name;
        let nearest_other = (1..8).map(|seed| distance(kind, &original, &scene(seed, 0))).fold(f32::MAX, f32::min);
        for (index, edit) in EDITS.iter().enumerate() {
            assert!(distance(kind, &original, &edit(&original)) < nearest_other, "{kind:?}, edit {index}");
        }
    }
}

#[test]
fn classic_ignores_turns_and_mirrors_and_layout_does_not() {
    let original = scene(2, 0);
    for moved in [imageops::rotate90(&original), imageops::rotate180(&original), imageops::flip_horizontal(&original)] {
        assert!(distance(CLASSIC, &original, &moved) < 1e-4);
        assert!(distance(LAYOUT, &original, &moved) > 0.1);
    }
}

#[test]
fn classic_is_colour_then_texture_then_shape() {
    assert_eq!([classic::COLOUR, classic::TEXTURE, classic::SHAPE], [0..250, 250..253, 253..256]);
    let vector = describer(&flat([30, 160, 220])).vector(CLASSIC).unwrap();
    assert!((vector[classic::COLOUR].iter().map(|root| root * root).sum::<f32>() - 1.0).abs() < 1e-4);
    assert_eq!(vector[classic::TEXTURE.start..], [0.0; 6]);
}

/// Normalisation would blow any rounding error in a component up to the size of a real difference.
#[test]
fn grey_pictures_have_exactly_no_colour() {
    let grey = image::DynamicImage::from(imageops::grayscale(&scene(3, 0))).into_rgb8();
    for (kind, colour_components) in [(CLASSIC, 240), (REGIONS, 16), (LAYOUT, 32)] {
        let vector = describer(&grey).vector(kind).unwrap();
        assert!(vector.iter().filter(|&&value| value == 0.0).count() >= colour_components, "{kind:?}");
    }
}

#[test]
fn a_segmentation_paints_each_region_in_its_mean_colour() {
    let colours = [[10, 10, 60], [160, 40, 40], [90, 200, 90], [250, 250, 200]];
    let quarters = RgbImage::from_fn(80, 60, |x, y| Rgb(colours[(x / 40 + 2 * (y / 30)) as usize]));
    let painted = segmentation(&Picture::new(quarters.clone()));
    let is_wrong = |(a, b): &(&Rgb<u8>, &Rgb<u8>)| a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) > 3);
    let wrong = painted.rgb().pixels().zip(quarters.pixels()).filter(is_wrong).count();
    assert_eq!(painted.rgb().dimensions(), (80, 60));
    // Where all four meet, a pixel has more neighbours outside its region than inside.
    assert!(wrong <= 4, "{wrong} pixels");
    let painted = segmentation(&Picture::new(scene(4, 0)));
    assert_eq!(painted.rgb().pixels().collect::<HashSet<_>>().len(), 4);
}

#[test]
fn combined_weighs_every_built_in_descriptor() {
    assert!(COMBINED.iter().map(|(name, _)| *name).eq(BUILT_IN.iter().map(|descriptor| &*descriptor.name)));
    assert!((COMBINED.iter().map(|(_, weight)| weight).sum::<f32>() - 1.0).abs() < 1e-6);
}
