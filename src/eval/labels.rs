//! What labelling a few images pays back: suggestions, and searches with `use_labels`.

use anyhow::Result;

use super::average;
use super::report::{Labels, UseLabels};
use super::set::{Image, Set, evenly, options};
use crate::edit::labels::LabelEdit;
use crate::library::Targets;
use crate::record::Label;
use crate::search::{Comparison, MAX_JUDGEMENTS, Options, Subject};

/// A class of fewer than twice this many has half of its images labelled.
const EXAMPLES: usize = 10;
/// With few classes, the examples are drawn again until this many lists of suggestions have been scored.
const LISTS: usize = 50;

pub fn measure(set: &Set, queries: usize) -> Result<Labels> {
    let draws = LISTS.div_ceil(set.classes.len());
    let classes = evenly(&Vec::from_iter(0..set.classes.len()), super::SESSIONS);
    let mut totals = [0.0; 3];
    for seed in 0..draws as u64 {
        let unlabelled = relabel(set, |size| EXAMPLES.min(size / 2), seed)?;
        let [suggestions] = average(&classes, |&class| {
            let page = set.library.query(Subject::Suggestions(label(class)?), Options::default(), None)?;
            Ok([set.precision(&page, class)])
        })?;
        let [offered, right] = average(&evenly(&unlabelled, queries), |image| {
            let suggested = set.library.suggested_labels(&image.record, None)?;
            let own = label(image.class)?;
            Ok([!suggested.is_empty(), suggested.first().is_some_and(|(first, _)| *first == own)].map(f64::from))
        })?;
        totals
            .iter_mut()
            .zip([suggestions, offered, right])
            .for_each(|(total, figure)| *total += figure / draws as f64);
    }
    let [suggestions, offered, right] = totals;

    let unlabelled = evenly(&relabel(set, |size| (size + 2) / 5, 0)?, queries);
    let gain = |descriptor: &Comparison| {
        let [without, with] = average(&unlabelled, |image| {
            let precision = |use_labels| -> Result<f64> {
                let options = Options { use_labels: Some(use_labels), ..options(descriptor) };
                let page = set.library.query(Subject::Image(image.record.id.to_string()), options, None)?;
                Ok(set.precision(&page, image.class))
            };
            Ok([precision(false)?, precision(true)?])
        })?;
        Ok(UseLabels { descriptor: descriptor.name().to_owned(), without, with })
    };
    let use_labels = set.main_descriptors().iter().map(gain).collect::<Result<_>>()?;
    Ok(Labels { suggestions, offered, offered_rightly: right / offered.max(f64::MIN_POSITIVE), use_labels })
}

/// Folder names need not be valid labels, nor differ as labels.
pub fn label(class: usize) -> Result<Label> {
    Ok(Label::new(&format!("class {class}"))?)
}

/// Leaves each class's label on `count(size)` of its images, drawn at random, and returns the other images.
pub fn relabel(set: &Set, count: impl Fn(usize) -> usize, seed: u64) -> Result<Vec<&Image>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut unlabelled = Vec::new();
    let catalog = set.library.catalog();
    let annotate = |images: &[&Image], add: &[Label], remove: &[Label]| {
        images.chunks(MAX_JUDGEMENTS).try_for_each(|images| {
            let ids = Targets::Ids(images.iter().map(|image| image.record.id.to_string()).collect());
            set.library
                .annotate(ids, LabelEdit { add: add.to_vec(), remove: remove.to_vec(), ..LabelEdit::default() })
                .map(drop)
        })
    };
    for (index, class) in set.classes.iter().enumerate() {
        let mut members = Vec::from_iter(&set.images[class.members.clone()]);
        let label = [label(index)?];
        let held = catalog.records(&members.iter().map(|image| &*image.record.id).collect::<Vec<_>>())?;
        let labelled = members
            .iter()
            .zip(held)
            .filter(|(_, held)| held.as_ref().is_some_and(|held| held.marks.labels().next().is_some()));
        annotate(&labelled.map(|(&image, _)| image).collect::<Vec<_>>(), &[], &label)?;
        random.shuffle(&mut members);
        let (chosen, others) = members.split_at(count(members.len()));
        annotate(chosen, &label, &[])?;
        unlabelled.extend(others);
    }
    set.settle()?;
    Ok(unlabelled)
}
