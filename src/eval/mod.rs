//! Scores every descriptor and feedback method on a class-per-folder set, through a real [`Library`].
//!
//! [`Library`]: crate::library::Library

mod answers;
mod feedback;
mod labels;
mod plot;
mod report;
mod retrieval;
mod set;
mod table;
mod timing;

use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;

pub use self::plot::svg;
pub use self::report::Report;
pub use self::set::{Set, check_layout};
use crate::search::Subject;

/// The slower measurements use at most this many of the queries.
const SESSIONS: usize = 200;
const TURNED: usize = 50;
const TIMED: usize = 40;

/// The same set and number of queries give the same report, times apart.
pub fn evaluate(set: &Set, queries: usize) -> Result<Report> {
    let progress = ProgressBar::new_spinner();
    progress.enable_steady_tick(Duration::from_millis(120));
    let [ranked, sessions, turned, timed] =
        [queries, SESSIONS, TURNED, TIMED].map(|count| set.queries(count.min(queries)));

    progress.set_message("scoring the descriptors");
    let descriptors = retrieval::descriptors(set, &ranked)?;
    let classic_parts = retrieval::classic_parts(set, &ranked)?;
    progress.set_message("turning and mirroring pictures");
    let orientation = retrieval::orientation(set, &turned)?;
    progress.set_message("giving feedback");
    let by_image = |image: &set::Image| (Subject::Image(image.record.id.to_string()), image.class);
    let feedback = (set.main_descriptors().iter())
        .map(|descriptor| feedback::simulate(set, descriptor, &sessions, |image| by_image(image)))
        .collect::<Result<_>>()?;
    let text = feedback::by_class_names(set)?;
    progress.set_message("timing searches");
    let timing = timing::measure(set, &timed)?;
    progress.set_message("labelling");
    let labels = labels::measure(set, sessions.len())?;
    progress.set_message("answering questions");
    let answers = answers::measure(set)?;
    progress.finish_and_clear();
    Ok(Report {
        images: set.images.len(),
        classes: set.classes.len(),
        queries: ranked.len(),
        model: set.model().map(|model| model.name().to_owned()),
        descriptors,
        classic_parts,
        orientation,
        feedback,
        text,
        labels,
        answers,
        timing,
    })
}

/// The mean of each figure over the items, which are shared out among the cores.
///
/// These are plain threads because a search itself waits for rayon's.
fn average<T: Sync, const N: usize>(items: &[T], measure: impl Fn(&T) -> Result<[f64; N]> + Sync) -> Result<[f64; N]> {
    let share = items.len().div_ceil(std::thread::available_parallelism()?.get()).max(1);
    let parts: Vec<Result<Vec<[f64; N]>>> = std::thread::scope(|scope| {
        let workers: Vec<_> =
            items.chunks(share).map(|part| scope.spawn(|| part.iter().map(&measure).collect())).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let figures = parts.into_iter().collect::<Result<Vec<_>>>()?.concat();
    Ok(std::array::from_fn(|index| figures.iter().map(|each| each[index]).sum::<f64>() / items.len().max(1) as f64))
}
