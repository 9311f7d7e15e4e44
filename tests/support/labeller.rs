//! A simulated person, who knows each picture's class from its folder.

use itertools::Itertools;
use serde_json::{Value, json};

use super::server::{Server, ids};

pub fn class_of(id: &str) -> &str {
    id.rsplit('/').nth(1).unwrap()
}

pub fn is_right(prediction: &Value) -> bool {
    prediction["label"] == class_of(prediction["id"].as_str().unwrap())
}

pub fn share_right(predictions: &[Value]) -> f64 {
    predictions.iter().filter(|one| is_right(one)).count() as f64 / predictions.len() as f64
}

pub fn confidence(prediction: &Value) -> f64 {
    prediction["confidence"].as_f64().unwrap()
}

impl Server {
    /// All of its pages.
    pub fn queue(&self, parameters: &str) -> Vec<Value> {
        self.joined(self.get(&format!("/predictions?limit=1000&queue={parameters}")).ok(), "images")
    }

    pub fn label_by_class(&self, ids: &[String]) {
        for (class, ids) in ids.iter().into_group_map_by(|id| class_of(id)) {
            self.annotate(json!({"ids": ids, "add": [class]}));
        }
    }

    /// Answers what is asked, a page at a time. `parameters` follow the queue's name.
    pub fn answer(&self, count: usize, parameters: &str) {
        for page in &(0..count).chunks(16) {
            let asked = self.get(&format!("/predictions?limit={}&queue=ask{parameters}", page.count())).ok();
            self.label_by_class(&ids(asked["images"].as_array().unwrap()));
        }
    }
}
