//! The time of a search by `classic`, for each algorithm and for 1 to 10 pages of hits.

use anyhow::Result;

use super::report::Timing;
use super::set::{Image, Set, options};
use crate::descriptor::CLASSIC;
use crate::index::Algorithm;
use crate::search::{Comparison, Options, PAGE, Subject};

pub const PAGES: usize = 10;

pub fn measure(set: &Set, queries: &[&Image]) -> Result<Vec<Timing>> {
    let classic = options(&Comparison::named(CLASSIC));
    let images = set.library.catalog().summary().images;
    let measure = |algorithm: Algorithm| {
        let mut milliseconds = Vec::new();
        let mut scored = 0;
        for pages in 1..=PAGES {
            let mut times = Vec::new();
            for query in queries {
                let options = Options { algorithm: Some(algorithm), limit: Some(pages * PAGE), ..classic.clone() };
                let page = set.library.query(Subject::Image(query.record.id.to_string()), options, None)?;
                times.push(page.elapsed);
                scored += if pages == 1 { page.scored } else { 0 };
            }
            // The median, which other work on the machine moves least.
            times.sort();
            milliseconds.push(1e3 * times[times.len() / 2].as_secs_f64());
        }
        Ok(Timing { algorithm, milliseconds, scored: scored as f64 / (queries.len() * images) as f64 })
    };
    [Algorithm::Efvqcs, Algorithm::Mean, Algorithm::Full].into_iter().map(measure).collect()
}
