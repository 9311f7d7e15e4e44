//! One scan of the folder, and the changes to the library that follow from it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::Watcher;
use super::intake::Intake;
use super::pairing::Sign;
use super::plan::{Outlook, Plan};
use crate::edit::watched::{Loss, Relocation};
use crate::import::{self, File, Row, Sender, Tally, Walk};
use crate::library::{self, FolderState, Owner, Standing};
use crate::record::id::composed;
use crate::record::{Image, ImageNumber, Stamp};

impl Watcher {
    pub(super) fn round(&mut self) -> Result<Outlook> {
        let started = Instant::now();
        let found = import::walk(&self.folder, &self.left_out);
        let mut owners = self.library.owners()?;
        let is_empty = found.as_ref().ok().is_none_or(|found| found.files.is_empty());
        let is_away = is_empty && library::is_away(&self.folder) && (found.is_err() || !owners.is_empty());
        self.note_state(if is_away { FolderState::Away } else { FolderState::Present });
        if is_away {
            return Ok(Outlook::Away);
        }
        let found = found?;
        let mut passed = self.library.passed_over()?;
        if self.sources.is_restoring() {
            owners.retain(|owner| owner.standing != Standing::Trashed);
            let erased = passed.extract_if(|_, entry| entry.is_erased).map(|(path, _)| (path, None)).collect_vec();
            self.library.pass_over(&erased)?;
        }
        self.scan_time = started.elapsed();
        let plan = self.plan(&owners, &found, passed);
        tracing::debug!(files = found.files.len(), ms = started.elapsed().as_millis(), "scanned the folder");
        self.carry_out(plan, &found)
    }

    fn note_state(&self, state: FolderState) {
        let folder = self.folder.display();
        match (self.library.set_folder_state(state), state) {
            (Some(FolderState::Away), FolderState::Present) => tracing::info!("{folder} is back"),
            (None | Some(FolderState::Present), FolderState::Away) => {
                tracing::warn!("{folder} is missing or empty; the library stays as it is until it is back");
            }
            _ => {}
        }
    }

    fn carry_out(&mut self, plan: Plan, found: &Walk) -> Result<Outlook> {
        let changed = plan.pairs.iter().filter(|(owner, file, _)| !is_up_to_date(owner, file)).collect_vec();
        if plan.outlook == Outlook::Unfinished || changed.len() + plan.gone.len() + plan.new.len() > 0 {
            self.pending.get_or_insert_with(|| self.library.begin_import());
        }
        let library = &*self.library;
        library.pass_over(&plan.passed_over)?;
        let gone = library.note_losses(losses(&plan))?;
        let relocations = changed.iter().map(|&&(owner, file, sign)| self.relocation(owner, file, sign)).collect();
        let relocated: HashMap<ImageNumber, Arc<Image>> =
            library.relocate(relocations)?.into_iter().map(|image| (image.number, image)).collect();

        let mut edited = HashMap::new();
        let mut rows = Vec::new();
        let (mut moved, mut returned) = (0, 0);
        for &(owner, file, sign) in &plan.pairs {
            let image = relocated.get(&owner.image.number);
            let has_moved = image.is_some() && *owner.file().path != file.path;
            moved += usize::from(has_moved && owner.standing == Standing::Live);
            returned += usize::from(image.is_some() && owner.standing == Standing::Missing);
            let live = image.or((owner.standing == Standing::Live).then_some(&owner.image));
            if sign == Sign::Edit {
                edited.extend(image.map(|image| (&*file.path, &**image)));
            } else if self.sources.say_anything() && (has_moved || self.is_starting) {
                rows.extend(live.map(|image| Row::OfFile { path: &file.path, id: &image.id }));
            }
        }
        // An image that is about to move may still have a new file's id.
        let is_free =
            |file: &&File| file.has_twin || !library.record(&file.path).is_ok_and(|held| held.original.file.is_some());
        let edits = plan.pairs.iter().map(|&(_, file, _)| file).filter(|file| edited.contains_key(&*file.path));
        let files = edits.chain(plan.new.iter().copied().filter(is_free)).collect_vec();

        let sender = Sender::new(&self.sources, library, files.len());
        let unreadable: HashSet<String> = found.unreadable.iter().map(|one| one.path.clone()).collect();
        let known = std::mem::replace(&mut self.recollection.unreadable, unreadable);
        found.unreadable.iter().filter(|one| !known.contains(&one.path)).for_each(|one| sender.report(one));
        let intake = Intake::new(&self.folder, edited, &mut self.recollection);
        let sent = sender.send_files(&self.folder, files, &intake);
        let (passed_over, must_look_again) = intake.finish();
        library.pass_over(&passed_over)?;
        sent?;
        let outlook = if must_look_again { Outlook::Unfinished } else { plan.outlook };
        let has_started = self.is_starting && outlook != Outlook::Unfinished;
        if self.is_starting && !has_started {
            rows.clear();
        }
        if has_started {
            found.files.iter().for_each(|file| self.sources.mark_used(&file.path));
            rows.extend(self.sources.unused_rows());
        }
        sender.send_rows(rows)?;
        let tally = Tally { left_out: if has_started { found.left_out } else { 0 }, ..sender.finish() };
        self.report(&tally, [(moved, "moved"), (gone, "gone"), (returned, "back")], has_started);
        import::refit_after(if self.is_starting { tally.created + tally.replaced } else { 0 }, library)?;
        if has_started {
            self.is_starting = false;
            self.sources.stop_restoring();
        }
        Ok(outlook)
    }

    /// An edited file gets a stamp that no scan finds, until its picture has been taken in.
    fn relocation(&self, owner: &Owner, file: &File, sign: Sign) -> Relocation {
        let mut watched = file.as_watched();
        if sign == Sign::Edit {
            watched.stamp = Stamp { inode: file.stamp.inode, born: file.stamp.born, ..Stamp::default() };
        }
        let has_other_sidecar = watched.sidecar != owner.file().sidecar;
        Relocation {
            image: owner.image.clone(),
            id: if has_id_of(owner, file) { owner.image.id.clone() } else { id_of(file).into() },
            sidecar: has_other_sidecar.then(|| file.sidecar_facts(&self.folder)).flatten(),
            was_missed: sign != Sign::Edit && self.library.has_missed(&owner.image.original.hash),
            file: watched,
        }
    }

    fn report(&self, tally: &Tally, counts: [(usize, &str); 3], has_started: bool) {
        let counts =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).join("");
        let has_news = tally.created + tally.replaced + tally.updated + tally.failed + tally.unchanged > 0;
        if has_started || has_news || !counts.is_empty() {
            tracing::info!(change = tally.change, "watching {}: {tally}{counts}", self.folder.display());
        }
    }
}

fn is_up_to_date(owner: &Owner, file: &File) -> bool {
    let held = owner.file();
    owner.standing != Standing::Missing
        && *held.path == file.path
        && held.stamp.without_identity() == file.stamp.without_identity()
        && held.sidecar == file.sidecar_digest()
        && has_id_of(owner, file)
}

/// In any spelling.
fn has_id_of(owner: &Owner, file: &File) -> bool {
    *owner.image.id == file.path || (!file.has_twin && composed(&owner.image.id) == composed(&file.path))
}

fn id_of(file: &File) -> String {
    if file.has_twin { file.path.clone() } else { composed(&file.path) }
}

fn losses(plan: &Plan) -> Vec<Loss> {
    if plan.gone.is_empty() {
        return Vec::new();
    }
    let key = |image: &'_ Image| (image.original.hash, image.original.filename.clone());
    let staying = plan.pairs.iter().filter(|(owner, _, sign)| owner.standing == Standing::Live && *sign != Sign::Edit);
    let latest = staying.map(|(owner, ..)| &owner.image).sorted_by_key(|image| image.number);
    let latest: HashMap<_, &Arc<Image>> = latest.map(|image| (key(image), image)).collect();
    let loss = |Owner { image, .. }: &Owner| {
        let heir = latest.get(&key(image)).filter(|heir| heir.number > image.number);
        Loss { image: image.clone(), heir: heir.map(|&heir| heir.clone()) }
    };
    plan.gone.iter().map(|owner| loss(owner)).collect()
}
