//! Which images a query or a listing may return.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Label, Scalar};

const MAX_PARTS: usize = 100;
const MAX_CHOICES: usize = 10_000;

/// All parts must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Typed")]
pub struct Filter {
    pub labels: Vec<Label>,
    pub not_labels: Vec<Label>,
    pub metadata: BTreeMap<String, Condition>,
    /// The parts below are the service's own; a request cannot give them.
    #[serde(skip)]
    pub labelled: bool,
    #[serde(skip)]
    pub rejected: Option<Label>,
    #[serde(skip)]
    pub not_rejected: Option<Label>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a filter, which is a JSON object")]
struct Typed {
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    not_labels: Vec<String>,
    #[serde(default)]
    metadata: BTreeMap<String, Condition>,
}

impl TryFrom<Typed> for Filter {
    type Error = String;

    fn try_from(Typed { labels, not_labels, metadata }: Typed) -> Result<Self, String> {
        if metadata.len() > MAX_PARTS {
            return Err(format!("a filter takes at most {MAX_PARTS} metadata keys"));
        }
        let list = |typed| Label::list(typed).map_err(|error| error.to_string());
        Ok(Self { labels: list(&labels)?, not_labels: list(&not_labels)?, metadata, ..Self::default() })
    }
}

impl Filter {
    pub fn with_label(label: &Label) -> Self {
        Self { labels: vec![label.clone()], ..Self::default() }
    }

    pub fn rejecting(label: &Label) -> Self {
        Self { rejected: Some(label.clone()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A test of one metadata value. An array passes if any one element passes all of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Condition {
    typed: Value,
    /// In order; `None` allows any value.
    pub(super) choices: Option<Vec<Scalar>>,
    pub(super) edges: Vec<Edge<Scalar>>,
}

/// One end of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge<T> {
    pub at: T,
    /// The side of it that passes, and whether the edge itself does.
    pub side: Ordering,
    pub inclusive: bool,
}

impl<T> Edge<T> {
    /// Takes how a value compares with the edge.
    pub fn admits(&self, order: Ordering) -> bool {
        order == self.side || (order.is_eq() && self.inclusive)
    }
}

impl From<Condition> for Value {
    fn from(condition: Condition) -> Self {
        condition.typed
    }
}

impl TryFrom<Value> for Condition {
    type Error = String;

    fn try_from(typed: Value) -> Result<Self, String> {
        let mut choices = None;
        let mut edges = Vec::new();
        match &typed {
            Value::Array(_) => return Err(r#"to allow several values, write {"in": [...]}"#.into()),
            Value::Object(operators) if operators.is_empty() => return Err("give in, gt, gte, lt or lte".into()),
            Value::Object(operators) => {
                for (operator, operand) in operators {
                    match operator.as_str() {
                        "in" => choices = Some(read_choices(operand)?),
                        "gt" | "gte" => edges.push(read_edge(operand, Ordering::Greater, operator == "gte")?),
                        "lt" | "lte" => edges.push(read_edge(operand, Ordering::Less, operator == "lte")?),
                        _ => return Err(format!("unknown operator `{operator}`, expected in, gt, gte, lt or lte")),
                    }
                }
            }
            value => choices = Some(Scalar::all_in(value).collect()),
        }
        if edges.windows(2).any(|pair| !pair[0].at.has_type_of(&pair[1].at)) {
            return Err("the ends of a range must both be numbers or both be text".into());
        }
        Ok(Self { typed, choices, edges })
    }
}

fn read_choices(operand: &Value) -> Result<Vec<Scalar>, String> {
    let values = operand.as_array().filter(|values| values.len() <= MAX_CHOICES);
    let choices = values.and_then(|values| values.iter().map(Scalar::new).collect::<Option<Vec<_>>>());
    let mut choices = choices.ok_or_else(|| format!("`in` takes a list of at most {MAX_CHOICES} plain values"))?;
    choices.sort_unstable();
    choices.dedup();
    Ok(choices)
}

fn read_edge(operand: &Value, side: Ordering, inclusive: bool) -> Result<Edge<Scalar>, String> {
    let at = Scalar::new(operand).filter(|at| matches!(at, Scalar::Number(..) | Scalar::Text(_)));
    Ok(Edge { at: at.ok_or("a range takes a number or text")?, side, inclusive })
}
