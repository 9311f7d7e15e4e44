//! Which images a query or a listing may return.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Label, Scalar};

const MAX_PARTS: usize = 100;
const MAX_CHOICES: usize = 10_000;

/// All parts must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
#[serde(deny_unknown_fields)]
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
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A test of one metadata value. An array passes if any one element passes all of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Condition {
    typed: Value,
    /// `None` allows any value.
    pub choices: Option<Vec<Scalar>>,
    /// Each edge, the side of it that passes, and whether the edge itself does.
    edges: Vec<(Scalar, Ordering, bool)>,
}

impl Condition {
    /// Whether a value sorts before the range, inside it or after it. Only values of an edge's type are inside.
    pub fn place(&self, value: &Scalar) -> Ordering {
        if let Some((edge, ..)) = self.edges.iter().find(|(edge, ..)| !value.has_type_of(edge)) {
            return value.cmp(edge);
        }
        let failed = self.edges.iter().filter(|(edge, side, inclusive)| match value.cmp(edge) {
            Ordering::Equal => !inclusive,
            order => order != *side,
        });
        failed.map(|(_, side, _)| side.reverse()).min().unwrap_or(Ordering::Equal)
    }

    pub fn edges(&self) -> &[(Scalar, Ordering, bool)] {
        &self.edges
    }

    /// The condition as the caller gave it.
    pub fn typed(&self) -> &Value {
        &self.typed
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
        let (mut choices, mut edges) = (None, Vec::new());
        match &typed {
            Value::Array(_) => return Err(r#"to allow several values, write {"in": [...]}"#.into()),
            Value::Object(operators) if operators.is_empty() => return Err("give in, gt, gte, lt or lte".into()),
            Value::Object(operators) => {
                for (operator, operand) in operators {
                    match operator.as_str() {
                        "in" => choices = Some(read_choices(operand)?),
                        "gt" | "gte" => edges.push((read_edge(operand)?, Ordering::Greater, operator == "gte")),
                        "lt" | "lte" => edges.push((read_edge(operand)?, Ordering::Less, operator == "lte")),
                        _ => return Err(format!("unknown operator `{operator}`, expected in, gt, gte, lt or lte")),
                    }
                }
            }
            value => choices = Some(Scalar::all_in(value).collect()),
        }
        if edges.windows(2).any(|pair| !pair[0].0.has_type_of(&pair[1].0)) {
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

fn read_edge(operand: &Value) -> Result<Scalar, String> {
    let edge = Scalar::new(operand).filter(|edge| matches!(edge, Scalar::Number(..) | Scalar::Text(_)));
    edge.ok_or_else(|| "a range takes a number or text".into())
}
