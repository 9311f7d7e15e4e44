//! Random writes, undos and restarts, against a plain model in which every value remembers the change that set it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::pictures::png;
use crate::support::server::{Answer, Server};

const IDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const LABELS: [&str; 6] = ["cat", "Cat", "dog", "red", "RED", "blue"];
const KEYS: [&str; 2] = ["price", "size"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    /// `true` when it is given, and `false` when it is rejected.
    Label(String),
    Key(String),
    /// `[id, is_live]`.
    Place,
    /// The trashed image that has the picture from before; the picture itself is swapped.
    Picture,
}

/// A value, which is null when it is absent, and the change that set it.
type Stamped = (Value, usize);

#[derive(Clone, Debug, Default)]
struct Image {
    picture: u64,
    fields: BTreeMap<Field, Stamped>,
    /// Orders the trash.
    moved: usize,
}

impl Image {
    fn get(&self, field: &Field) -> Stamped {
        self.fields.get(field).cloned().unwrap_or_default()
    }

    fn id(&self) -> String {
        self.get(&Field::Place).0[0].as_str().unwrap().to_owned()
    }

    fn is_live(&self) -> bool {
        self.get(&Field::Place).0[1] == true
    }

    fn verdict(&self, label: &str) -> Option<bool> {
        self.get(&Field::Label(label.to_lowercase())).0.as_bool()
    }

    fn stamps(&self) -> BTreeSet<(Field, usize)> {
        self.fields
            .iter()
            .filter(|(_, (_, stamp))| *stamp > 0)
            .map(|(field, (_, stamp))| (field.clone(), *stamp))
            .collect()
    }

    fn shown(&self) -> Value {
        let labels = |verdict| {
            LABELS.map(str::to_lowercase).into_iter().filter(move |label| self.verdict(label) == Some(verdict))
        };
        let values = KEYS.map(|key| (key.to_owned(), self.get(&Field::Key(key.into())).0));
        let metadata: Map<String, Value> = values.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let hash = blake3::hash(&png(1, self.picture)).to_string();
        json!([self.id(), hash, BTreeSet::from_iter(labels(true)), BTreeSet::from_iter(labels(false)), metadata])
    }
}

fn shown(record: &Value) -> Value {
    let labels = |name: &str| -> BTreeSet<String> {
        record[name].as_array().unwrap().iter().map(|label| label.as_str().unwrap().to_lowercase()).collect()
    };
    json!([record["id"], record["hash"], labels("labels"), labels("rejected"), record["metadata"]])
}

/// What a change did to one image: the fields as they were, and the image as it left it.
#[derive(Debug, Default)]
struct Effect {
    before: BTreeMap<Field, Stamped>,
    after: Image,
}

#[derive(Default)]
struct Model {
    images: Vec<Image>,
    changes: Vec<(String, BTreeMap<usize, Effect>)>,
    pending: BTreeMap<usize, Effect>,
    clock: usize,
    /// The places in `changes` of renames, merges and their undos.
    renamings: BTreeSet<usize>,
    is_renaming: bool,
}

impl Model {
    fn live(&self, id: &str) -> Option<usize> {
        self.images.iter().position(|image| image.is_live() && image.id() == id)
    }

    fn all_live(&self) -> Vec<usize> {
        (0..self.images.len()).filter(|&image| self.images[image].is_live()).collect()
    }

    fn put(&mut self, image: usize, field: Field, value: Stamped) {
        if field == Field::Place {
            self.clock += 1;
            self.images[image].moved = self.clock;
        }
        let before = self.images[image].fields.insert(field.clone(), value).unwrap_or_default();
        self.pending.entry(image).or_default().before.entry(field).or_insert(before);
    }

    fn set(&mut self, image: usize, field: Field, value: Value) {
        if self.images[image].get(&field).0 != value {
            self.put(image, field, (value, self.changes.len() + 1));
        }
    }

    fn mark(&mut self, image: usize, label: &str, verdict: Option<bool>) {
        self.set(image, Field::Label(label.to_lowercase()), json!(verdict));
    }

    /// Moves an image's picture to `kept`, in the trash, and gives it another.
    fn keep_picture(&mut self, image: usize, kept: usize, picture: u64) {
        self.clock += 1;
        let place = (json!([self.images[image].id(), false]), self.images[kept].get(&Field::Place).1);
        self.images[kept].fields.insert(Field::Place, place);
        self.images[kept].moved = self.clock;
        self.images[kept].picture = std::mem::replace(&mut self.images[image].picture, picture);
    }

    /// Ends a write. A change of spelling alone has a header, and no effect here.
    fn end(&mut self, answer: &Answer) {
        answer.ok();
        let mut effects = std::mem::take(&mut self.pending);
        effects.iter_mut().for_each(|(&image, effect)| effect.after = self.images[image].clone());
        let is_renaming = std::mem::take(&mut self.is_renaming);
        if is_renaming && !effects.is_empty() {
            self.renamings.insert(self.changes.len());
        }
        match answer.header("lookalike-change") {
            "" => assert!(effects.is_empty(), "a change has no header: {} {effects:?}", answer.text()),
            id => self.changes.push((id.to_owned(), effects)),
        }
    }

    fn undo(&mut self, change: usize) {
        let effects = std::mem::take(&mut self.changes[change].1);
        self.is_renaming = self.renamings.contains(&change);
        for (&image, Effect { before, after }) in &effects {
            let is_partial = before.keys().any(|field| self.images[image].get(field).1 != after.get(field).1);
            let has_later_work = self.images[image].stamps() != after.stamps();
            for (field, was) in before {
                let now = &self.images[image];
                if now.get(field).1 != after.get(field).1 {
                    continue;
                }
                let mut was = was.clone();
                match field {
                    Field::Label(_) if self.is_renaming && is_partial && now.get(field).0.is_null() => continue,
                    Field::Place if was.0[1] == true && self.live(was.0[0].as_str().unwrap()).is_some() => continue,
                    Field::Place if was.0[1] != true && has_later_work => continue,
                    Field::Place if was.0.is_null() => was.0 = json!([now.id(), false]),
                    Field::Picture => {
                        let kept = after.get(field).0.as_u64().unwrap() as usize;
                        if !now.is_live() || self.images[kept].get(&Field::Place).1 != 0 {
                            continue;
                        }
                        self.keep_picture(image, kept, self.images[kept].picture);
                        was.0 = json!(kept);
                    }
                    _ => {}
                }
                self.put(image, field.clone(), was);
            }
        }
        self.changes[change].1 = effects;
    }

    fn check(&self, server: &Server) {
        let expected = |is_live| {
            let images = self.images.iter().filter(|image| image.is_live() == is_live);
            itertools::sorted(images.map(|image| image.shown().to_string())).collect::<Vec<_>>()
        };
        let found = |path| {
            let images = server.joined(server.get(path).ok(), "images");
            itertools::sorted(images.iter().map(|record| shown(record).to_string())).collect::<Vec<_>>()
        };
        assert_eq!(found("/images"), expected(true));
        assert_eq!(found("/trash?limit=100"), expected(false));
    }
}

fn upload(model: &mut Model, server: &Server, random: &mut Rng) -> Answer {
    let id = random.choice(IDS).unwrap();
    let picture = random.u64(..8);
    let label = random.choice(LABELS).unwrap();
    match model.live(id) {
        Some(image) => {
            if model.images[image].picture != picture {
                let mut copy = model.images[image].clone();
                copy.fields.values_mut().for_each(|(_, stamp)| *stamp = 0);
                model.images.push(copy);
                let kept = model.images.len() - 1;
                model.keep_picture(image, kept, picture);
                model.set(image, Field::Picture, json!(kept));
            }
            model.mark(image, label, Some(true));
        }
        None => {
            let fields = BTreeMap::from([(Field::Label(label.to_lowercase()), (json!(true), 0))]);
            model.images.push(Image { picture, fields, moved: 0 });
            model.set(model.images.len() - 1, Field::Place, json!([id, true]));
        }
    }
    server.call("PUT", &format!("/images/{id}?trash=true&labels={label}"), &[], &png(1, picture))
}

fn annotate(model: &mut Model, server: &Server, random: &mut Rng) -> Answer {
    let images: Vec<usize> = model.all_live().into_iter().filter(|_| random.bool()).collect();
    let label = random.choice(LABELS).unwrap();
    let action = random.choice(["add", "add", "remove", "reject", "unreject"]).unwrap();
    for &image in &images {
        let verdict = match (action, model.images[image].verdict(label)) {
            ("add", _) => Some(true),
            ("reject", _) => Some(false),
            ("remove", Some(true)) | ("unreject", Some(false)) => None,
            (_, verdict) => verdict,
        };
        model.mark(image, label, verdict);
    }
    let ids: Vec<String> = images.iter().map(|&image| model.images[image].id()).collect();
    server.post("/annotate", json!({"ids": ids, action: [label]}))
}

fn patch(model: &mut Model, server: &Server, random: &mut Rng) -> Option<Answer> {
    let image = random.choice(model.all_live())?;
    let id = model.images[image].id();
    let key = random.choice(KEYS).unwrap();
    let value = random.choice([json!(null), json!(1), json!(2), json!(["x"])]).unwrap();
    model.set(image, Field::Key(key.into()), value.clone());
    let mut labels: Vec<String> = serde_json::from_value(server.record(&id)["labels"].take()).unwrap();
    if random.bool() && !labels.is_empty() {
        model.mark(image, &labels.remove(random.usize(..labels.len())), None);
    }
    random.shuffle(&mut labels);
    Some(server.patch(&id, json!({"metadata": {key: value}, "labels": labels})))
}

fn rename(model: &mut Model, server: &Server, random: &mut Rng) -> Option<Answer> {
    let [from, to] = [(); 2].map(|()| random.choice(LABELS).unwrap());
    let is_in_use = |label| model.all_live().iter().any(|&image| model.images[image].verdict(label) == Some(true));
    let is_merge = is_in_use(to);
    if !is_in_use(from) {
        server.rename(from, to).refused(404, "label");
        return None;
    }
    for image in model.all_live().into_iter().filter(|_| !from.eq_ignore_ascii_case(to)) {
        let Some(verdict) = model.images[image].verdict(from) else { continue };
        model.mark(image, from, None);
        if verdict || !is_merge {
            model.mark(image, to, Some(verdict));
        }
    }
    model.is_renaming = true;
    Some(server.rename(from, to))
}

fn trash(model: &mut Model, server: &Server, random: &mut Rng) -> Option<Answer> {
    let image = random.choice(model.all_live())?;
    let id = model.images[image].id();
    model.set(image, Field::Place, json!([id, false]));
    Some(server.call("DELETE", &format!("/images/{id}?trash=true"), &[], &[]))
}

fn restore(model: &mut Model, server: &Server, random: &mut Rng) -> Option<Answer> {
    let [id, new_id] = [(); 2].map(|()| random.choice(IDS).unwrap());
    let trashed =
        (0..model.images.len()).filter(|&image| !model.images[image].is_live() && model.images[image].id() == id);
    let latest = trashed.max_by_key(|&image| model.images[image].moved);
    let answer = server.post(&format!("/trash/{id}/restore"), json!({"as": new_id}));
    match (latest, model.live(new_id)) {
        (None, _) => answer.refused(404, "trash"),
        (Some(_), Some(_)) => answer.refused(409, "taken"),
        (Some(image), None) => {
            model.set(image, Field::Place, json!([new_id, true]));
            return Some(answer);
        }
    }
    None
}

fn walk(seed: u64) {
    println!("seed {seed}");
    let random = &mut Rng::with_seed(seed);
    let mut server = Server::start(&[]);
    let mut model = Model::default();
    for _ in 0..5 {
        let answer = upload(&mut model, &server, random);
        model.end(&answer);
    }
    let first_export = server.get("/export").text();
    let first_listing = server.get("/images").ok();
    let first_change = model.changes.len();
    let mut undone = BTreeSet::new();
    for _ in 0..120 {
        let answer = match random.u8(..40) {
            0..6 => Some(upload(&mut model, &server, random)),
            6..14 => Some(annotate(&mut model, &server, random)),
            14..19 => patch(&mut model, &server, random),
            19..23 => rename(&mut model, &server, random),
            23..26 => trash(&mut model, &server, random),
            26..31 => restore(&mut model, &server, random),
            31..39 => {
                let recent = first_change.max(model.changes.len().saturating_sub(8))..model.changes.len();
                random.choice(recent).filter(|&change| undone.insert(change)).map(|change| {
                    model.undo(change);
                    server.undo(&model.changes[change].0)
                })
            }
            _ => {
                server.run(&[]);
                None
            }
        };
        if let Some(answer) = answer {
            model.end(&answer);
        }
        model.check(&server);
    }
    for (id, _) in model.changes[first_change..].iter().rev() {
        assert_eq!(server.undo(id).ok()["skipped"], 0, "seed {seed}, change {id}");
    }
    assert_eq!(server.get("/export").text(), first_export, "seed {seed}");
    assert_eq!(server.get("/images").ok(), first_listing, "seed {seed}");
}

/// `UNDO_SEEDS=200` makes it thorough, and `UNDO_FROM` skips to a seed.
#[test]
fn undoing_everything_newest_first_gives_back_the_first_export() {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    (setting("UNDO_FROM", 0)..setting("UNDO_SEEDS", 4)).for_each(walk);
}
