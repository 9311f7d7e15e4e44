//! Turns an import's uploads into those of a watched folder, and notes the files that did not become images.

use std::path::Path;

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::passed_over::{self, Update};
use super::recollection::{Recollection, Setback};
use crate::edit::upload::{Outcome, Upload};
use crate::import::{Fared, File, Follower, Refusal};
use crate::record::{Image, Pictures, Precondition};

pub struct Intake<'a> {
    folder: &'a Path,
    /// The images whose files have been edited, by path.
    edited: HashMap<&'a str, &'a Image>,
    notes: Mutex<Notes<'a>>,
}

struct Notes<'a> {
    recollection: &'a mut Recollection,
    passed_over: Vec<Update>,
    must_look_again: bool,
}

impl<'a> Intake<'a> {
    pub fn new(folder: &'a Path, edited: HashMap<&'a str, &'a Image>, recollection: &'a mut Recollection) -> Self {
        Self {
            folder,
            edited,
            notes: Mutex::new(Notes { recollection, passed_over: Vec::new(), must_look_again: false }),
        }
    }

    /// The files to pass over, and whether another round has work to do.
    pub fn finish(self) -> (Vec<Update>, bool) {
        let Notes { passed_over, must_look_again, .. } = self.notes.into_inner();
        (passed_over, must_look_again)
    }
}

impl Follower for Intake<'_> {
    fn adapt(&self, file: &File, upload: Upload) -> Option<Upload> {
        if !file.is_unchanged(self.folder) {
            self.notes.lock().must_look_again = true;
            return None;
        }
        let upload = Upload { file: Some(Box::new(file.as_watched())), ..upload };
        let Some(image) = self.edited.get(&*file.path) else { return Some(upload) };
        Some(Upload {
            id: Some(image.id.to_string()),
            replace: true,
            precondition: Precondition { is: Some(Pictures::OneOf(vec![image.original.hash])), is_not: None },
            ..upload
        })
    }

    fn note(&self, file: &File, fared: &Fared) {
        let notes = &mut *self.notes.lock();
        let outcome = fared.as_ref().map(|result| result.as_ref().map(|applied| applied.outcome));
        match outcome {
            Some(Ok(Outcome::Created | Outcome::Replaced)) => return,
            None => notes.passed_over.push(passed_over::entry(file, false)),
            Some(Ok(Outcome::Deleted)) => notes.passed_over.push(passed_over::entry(file, true)),
            // Unless it was an import's copy, which is the file's image now.
            Some(Ok(Outcome::Unchanged) | Err(Refusal::Conflict)) => {
                notes.recollection.note_setback(file, Setback::IdTaken)
            }
            Some(Err(Refusal::BadPicture(_))) => notes.recollection.note_setback(file, Setback::BadPicture),
            Some(_) => notes.recollection.note_failure(file),
        }
        // Its image has no picture now.
        notes.must_look_again |= self.edited.contains_key(&*file.path);
    }
}
