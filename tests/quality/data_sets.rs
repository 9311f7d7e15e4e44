//! Floors for the figures of docs/quality.md, measured through HTTP and apart from `lookalike eval`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::labeller::class_of;
use crate::support::server::{Server, hit_ids, ids, path_of};
use crate::support::shared;

struct Served {
    server: Server,
    ids: Vec<String>,
}

fn precision(page: &Value, class: &str) -> f64 {
    hit_ids(page).iter().filter(|id| class_of(id) == class).count() as f64 / 16.0
}

fn mean(figures: impl Iterator<Item = f64>) -> f64 {
    let figures = Vec::from_iter(figures);
    figures.iter().sum::<f64>() / figures.len() as f64
}

#[track_caller]
fn at_least(what: &str, figure: f64, floor: f64) {
    println!("{what}: {figure:.3}");
    assert!(figure >= floor, "{what} is {figure:.3}, below {floor:.3}");
}

impl Served {
    fn new(set: &str) -> Self {
        let server = Server::start(&[shared(set).to_str().unwrap()]);
        server.settle();
        let ids = ids(&server.joined(server.get("/images?limit=1000").ok(), "images"));
        Self { server, ids }
    }

    fn first_pages<'a>(&self, queries: impl Iterator<Item = &'a String>, descriptor: &str, use_labels: bool) -> f64 {
        mean(queries.map(|id| {
            let page = self.server.query(json!({"id": id, "descriptor": descriptor, "use_labels": use_labels}));
            precision(&page, class_of(id))
        }))
    }

    /// Three rounds for every tenth image; `None` is the default method.
    fn feedback(&self, descriptor: &str, method: Option<&str>, wrong_clicks: f32) -> f64 {
        let (mut random, mut figures) = (fastrand::Rng::with_seed(0), Vec::new());
        for query in self.ids.iter().step_by(10) {
            let mut page = self.server.query(json!({"id": query, "descriptor": descriptor}));
            for _ in 0..3 {
                let is_relevant = |id: &String| (class_of(id) == class_of(query)) != (random.f32() < wrong_clicks);
                let (relevant, irrelevant): (Vec<_>, Vec<_>) = hit_ids(&page).into_iter().partition(is_relevant);
                let body = json!({"search_id": page["search_id"], "relevant": relevant, "irrelevant": irrelevant,
                    "method": method, "hide_judged": true});
                page = self.server.post("/feedback", body).ok();
                figures.push(precision(&page, class_of(query)));
            }
        }
        mean(figures.into_iter())
    }

    /// Gives every `step`th image its class as a label, and returns the classes.
    fn label_every(&self, step: usize) -> Vec<&str> {
        let classes = self.ids.iter().step_by(step).into_group_map_by(|id| class_of(id));
        for (class, ids) in &classes {
            self.server.post("/annotate", json!({"ids": ids, "add": [class]})).ok();
        }
        self.server.settle();
        classes.into_keys().collect()
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn corel1k_search_and_feedback() {
    let set = Served::new("corel1k");
    for (descriptor, floor) in [("classic", 0.72), ("mth", 0.65), ("regions", 0.50), ("combined", 0.77)] {
        at_least(descriptor, set.first_pages(set.ids.iter(), descriptor, false), floor);
    }
    at_least("compose", set.feedback("classic", Some("compose"), 0.0), 0.78);
    at_least("feedback on classic", set.feedback("classic", None, 0.0), 0.88);
    at_least("feedback on combined", set.feedback("combined", None, 0.0), 0.90);
    at_least("feedback with wrong clicks", set.feedback("combined", None, 0.1), 0.85);
}

#[test]
#[ignore = "needs ../shared/data"]
fn corel1k_labels() {
    let set = Served::new("corel1k");
    let suggestions = |class| precision(&set.server.get(&format!("/labels/{class}/suggestions")).ok(), class);
    at_least("suggestions", mean(set.label_every(10).into_iter().map(suggestions)), 0.90);

    let unlabelled = || set.ids.iter().skip(2).step_by(5);
    let offers = unlabelled().filter_map(|id| {
        let image = set.server.get(&path_of(id)).ok();
        Some(f64::from(image["suggested_labels"].get(0)?["label"] == class_of(id)))
    });
    at_least("suggested labels", mean(offers), 0.72);

    set.label_every(5);
    let [without, with] = [false, true].map(|use_labels| set.first_pages(unlabelled(), "classic", use_labels));
    at_least("the gain of use_labels", with - without, 0.04);
}

#[test]
#[ignore = "needs ../shared/data"]
fn caltech101() {
    let set = Served::new("photos20k/caltech101");
    at_least("combined", set.first_pages(set.ids.iter().step_by(5), "combined", false), 0.38);
}

#[test]
#[ignore = "needs ../shared/data"]
fn ultrasound() {
    let set = Served::new("ultrasound");
    let [classic, combined] = ["classic", "combined"].map(|name| set.first_pages(set.ids.iter(), name, false));
    at_least("combined on ultrasound", combined, classic);
    at_least("feedback on ultrasound", set.feedback("combined", None, 0.0), combined + 0.08);
}
