//! A class-per-folder set, imported into a library that lasts as long as the evaluation.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tempfile::TempDir;

use crate::catalog::Searched;
use crate::descriptor::neural::Model;
use crate::descriptor::{BUILT_IN, CLASSIC, NEURAL};
use crate::engine::{Engine, Settings};
use crate::library::Library;
use crate::record::{Filter, Record};
use crate::search::{Comparison, Options, PAGE, Page};
use crate::{import, store};

const LAYOUT: &str = "put each class in a folder of its own, such as cats/1.jpg and dogs/1.jpg";

pub struct Set {
    pub(super) library: Arc<Library>,
    /// The pictures that have a class, in the order of their classes. The others can only be wrong hits.
    pub(super) images: Vec<Image>,
    pub(super) classes: Vec<Class>,
    class_of: HashMap<Box<str>, usize>,
    _data: TempDir,
}

pub(super) struct Image {
    pub record: Record,
    pub class: usize,
}

/// A folder with at least two pictures.
pub(super) struct Class {
    /// The last part of its path.
    pub name: String,
    /// Its place in [`Set::images`].
    pub members: std::ops::Range<usize>,
}

/// Refuses what is plainly no set, before a model is fetched or a picture read.
pub fn check_layout(folder: &Path) -> Result<()> {
    let mut entries = folder.read_dir().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let has_folder = entries.any(|entry| entry.is_ok_and(|entry| entry.path().is_dir()));
    ensure!(has_folder, "{} has no classes; {LAYOUT}", folder.display());
    Ok(())
}

impl Set {
    pub fn import(folder: &Path, model: Option<Model>) -> Result<Self> {
        let data = TempDir::with_prefix("lookalike-eval-").context("cannot make a temporary folder; set TMPDIR")?;
        let engine = Engine::start(Settings { matching: false, ..Settings::default() }, model)?;
        let library = Library::open(&engine, store::local::open(data.path())?, Searched::InMemory)?;
        let tally = import::import(Some(folder), &import::Options::default(), &*library)?;
        let records = library.catalog().list(&Filter::default(), "", usize::MAX)?;
        let folders = (records.into_iter())
            .filter_map(|record| Some((record.id.rsplit_once('/')?.0.to_owned(), record)))
            .into_group_map()
            .into_iter()
            .filter(|(_, records)| records.len() > 1)
            .sorted_by(|a, b| a.0.cmp(&b.0));
        let mut images = Vec::new();
        let mut classes = Vec::new();
        for (class, (path, records)) in folders.enumerate() {
            let name = path.rsplit('/').next().unwrap_or_default().to_owned();
            classes.push(Class { name, members: images.len()..images.len() + records.len() });
            images.extend(records.into_iter().map(|record| Image { record, class }));
        }
        ensure!(
            classes.len() > 1,
            "{} needs at least two classes of two pictures each, and has {} ({tally}); {LAYOUT}",
            folder.display(),
            classes.len()
        );
        let class_of = images.iter().map(|image| (image.record.id.clone(), image.class)).collect();
        let set = Self { library, images, classes, class_of, _data: data };
        set.settle()?;
        Ok(set)
    }

    pub(super) fn model(&self) -> Option<&Model> {
        self.library.engine().extractor.model.as_ref()
    }

    pub(super) fn settle(&self) -> Result<()> {
        while self.library.status().pending() > 0 {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Up to `count` images, each class in proportion to its size.
    pub(super) fn queries(&self, count: usize) -> Vec<&Image> {
        evenly(&Vec::from_iter(&self.images), count)
    }

    pub(super) fn class_of(&self, id: &str) -> Option<usize> {
        self.class_of.get(id).copied()
    }

    pub(super) fn is_in(&self, id: &str, class: usize) -> bool {
        self.class_of(id) == Some(class)
    }

    /// The share of a page's 16 places that the class fills.
    pub(super) fn precision(&self, page: &Page, class: usize) -> f64 {
        page.hits.iter().filter(|hit| self.is_in(&hit.record.id, class)).count() as f64 / PAGE as f64
    }

    pub(super) fn descriptors(&self) -> Vec<Comparison> {
        BUILT_IN
            .iter()
            .map(|descriptor| Comparison::named(&descriptor.name))
            .chain(self.main_descriptors().split_off(1))
            .collect()
    }

    /// Those that people search with, rather than parts of `combined`.
    pub(super) fn main_descriptors(&self) -> Vec<Comparison> {
        let neural = self.model().map(|_| Comparison::named(NEURAL));
        [Comparison::named(CLASSIC), Comparison::combined()].into_iter().chain(neural).collect()
    }
}

pub(super) fn options(descriptor: &Comparison) -> Options {
    Options { comparison: Some(descriptor.clone()), ..Options::default() }
}

/// Up to `count` of the items, at even steps.
pub(super) fn evenly<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    (0..count).map(|step| items[(2 * step + 1) * items.len() / (2 * count)]).collect()
}
