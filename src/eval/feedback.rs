//! Simulated users, who judge a page by class and refine with `hide_judged`, three times over.

use std::collections::HashSet;

use anyhow::Result;

use super::average;
use super::report::{Methods, Sessions};
use super::set::{Set, evenly, options};
use crate::descriptor::NEURAL;
use crate::search::{Comparison, Feedback, Method, Options, PAGE, Page, Subject};

const ROUNDS: usize = 3;

struct User {
    name: &'static str,
    marks_relevant: bool,
    marks_irrelevant: bool,
    wrong_clicks: f32,
}

const CAREFUL: User = User { name: "every hit", marks_relevant: true, marks_irrelevant: true, wrong_clicks: 0.0 };
const USERS: [User; 4] = [
    CAREFUL,
    User { name: "one in ten wrongly", wrong_clicks: 0.1, ..CAREFUL },
    User { name: "relevant only", marks_irrelevant: false, ..CAREFUL },
    User { name: "irrelevant only", marks_relevant: false, ..CAREFUL },
];

/// `ask` gives a query's subject and the class that is looked for.
pub fn simulate<T: Sync>(
    set: &Set,
    descriptor: &Comparison,
    queries: &[T],
    ask: impl Fn(&T) -> (Subject, usize) + Sync,
) -> Result<Sessions> {
    let seeded: Vec<(u64, &T)> = (0..).zip(queries).collect();
    let [first_page, turning_the_page, refined @ ..] = average(&seeded, |&(seed, query)| {
        let (subject, class) = ask(query);
        let first = set.library.query(subject, options(descriptor), None)?;
        let mut figures = [0.0; 2 + 2 * USERS.len()];
        figures[0] = set.precision(&first, class);
        for round in 0..ROUNDS {
            figures[1] += set.precision(&set.library.page(first.search_id, 2 + round)?, class) / ROUNDS as f64;
        }
        let sessions = itertools::iproduct!(&USERS, [Method::Compose, Method::Learn]);
        for (figure, (user, method)) in figures[2..].iter_mut().zip(sessions) {
            *figure = user.refine(set, &first, class, method, seed)?;
        }
        Ok(figures)
    })?;
    let users = USERS.iter().zip(refined.as_chunks().0);
    let users = users.map(|(user, &[compose, learn])| Methods { judges: user.name, compose, learn }).collect();
    Ok(Sessions { descriptor: descriptor.name().to_owned(), first_page, turning_the_page, users })
}

/// `None` without a model that reads text.
pub fn by_class_names(set: &Set) -> Result<Option<Sessions>> {
    if !set.model().is_some_and(|model| model.reads_text()) {
        return Ok(None);
    }
    let names = set.classes.iter().map(|class| class.name.replace(['_', '-'], " "));
    let named: Vec<(String, usize)> = names.zip(0..).filter(|(name, _)| !name.trim().is_empty()).collect();
    let queries = evenly(&Vec::from_iter(&named), super::SESSIONS);
    simulate(set, &Comparison::named(NEURAL), &queries, |(name, class)| (Subject::Text(name.clone()), *class)).map(Some)
}

impl User {
    /// The precision of the pages that follow `first`.
    fn refine(&self, set: &Set, first: &Page, class: usize, method: Method, seed: u64) -> Result<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut latest = None::<Page>;
        let mut precision = 0.0;
        let mut seen = HashSet::new();
        for round in 1..=ROUNDS {
            let page = latest.as_ref().unwrap_or(first);
            let mut feedback = Feedback { method: Some(method), hide_judged: Some(true), ..Feedback::default() };
            for id in page.hits.iter().map(|hit| hit.record.id.to_string()) {
                match set.is_in(&id, class) != (random.f32() < self.wrong_clicks) {
                    true if self.marks_relevant => feedback.relevant.push(id.clone()),
                    false if self.marks_irrelevant => feedback.irrelevant.push(id.clone()),
                    _ => {}
                }
                seen.insert(id);
            }
            // Hits that were left unmarked come back, and must not count twice.
            let options = Options { limit: Some(PAGE * (round + 1)), ..Options::default() };
            let mut next = set.library.refine(page.search_id, options, feedback)?;
            next.hits.retain(|hit| !seen.contains(&*hit.record.id));
            next.hits.truncate(PAGE);
            precision += set.precision(&next, class) / ROUNDS as f64;
            latest = Some(next);
        }
        Ok(precision)
    }
}
