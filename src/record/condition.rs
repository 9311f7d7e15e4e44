//! A filter's test of one metadata value. An array passes if any one element passes all of it.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::rule::Rule;
use super::terms::{self, Edge, Origin, Test};
use super::{Scalar, exif};

pub(super) const MAX_CHOICES: usize = 10_000;
const OPERATORS: &str = "in, gt, gte, lt, lte, prefix or exists";

#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub(super) struct Condition {
    typed: Box<RawValue>,
    operands: Operands,
}

#[derive(Default)]
struct Operands {
    /// `None` allows any value.
    choices: Option<Vec<Scalar>>,
    edges: Vec<Edge<Scalar>>,
    prefix: Option<Box<str>>,
    exists: Option<bool>,
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.typed.serialize(serializer)
    }
}

impl TryFrom<Box<RawValue>> for Condition {
    type Error = String;

    fn try_from(typed: Box<RawValue>) -> Result<Self, String> {
        let operands = match scalar(&typed) {
            Some(value) => Operands { choices: Some(vec![value]), ..Operands::default() },
            None if typed.get().starts_with('[') => {
                return Err(r#"to allow several values, write {"in": [...]}"#.into());
            }
            None => read_operators(serde_json::from_str(typed.get()).map_err(|error| error.to_string())?)?,
        };
        Ok(Self { typed, operands })
    }
}

/// It builds no array or object, however large.
fn scalar(json: &RawValue) -> Option<Scalar> {
    let is_plain = !json.get().starts_with(['[', '{']);
    Scalar::new(&is_plain.then(|| serde_json::from_str(json.get()))?.ok()?)
}

fn read_operators(operators: BTreeMap<String, &RawValue>) -> Result<Operands, String> {
    if operators.is_empty() {
        return Err(format!("give {OPERATORS}"));
    }
    let mut operands = Operands::default();
    for (operator, operand) in operators {
        match (operator.as_str(), scalar(operand)) {
            ("in", _) => operands.choices = Some(read_choices(operand)?),
            ("gt" | "gte" | "lt" | "lte", Some(at @ (Scalar::Number(..) | Scalar::Text(_)))) => {
                let side = if operator.starts_with('g') { Ordering::Greater } else { Ordering::Less };
                operands.edges.push(Edge { at, side, inclusive: operator.ends_with('e') });
            }
            ("gt" | "gte" | "lt" | "lte", _) => return Err("a range takes a number or text".into()),
            ("prefix", Some(Scalar::Text(prefix))) => operands.prefix = Some(prefix),
            ("prefix", _) => return Err("`prefix` takes text".into()),
            ("exists", Some(Scalar::Bool(exists))) => operands.exists = Some(exists),
            ("exists", _) => return Err("`exists` takes true or false".into()),
            _ => return Err(format!("unknown operator `{operator}`, expected {OPERATORS}")),
        }
    }
    if operands.edges.windows(2).any(|pair| !pair[0].at.has_type_of(&pair[1].at)) {
        return Err("the ends of a range must both be numbers or both be text".into());
    }
    Ok(operands)
}

fn read_choices(operand: &RawValue) -> Result<Vec<Scalar>, String> {
    let values = serde_json::from_str::<Vec<&RawValue>>(operand.get()).ok().filter(|all| all.len() <= MAX_CHOICES);
    let choices = values.and_then(|values| values.into_iter().map(scalar).collect());
    choices.ok_or_else(|| format!("`in` takes a list of at most {MAX_CHOICES} plain values"))
}

impl Condition {
    pub fn into_exif_rule(mut self, key: &str) -> Result<Rule, String> {
        let Operands { choices, edges, .. } = &mut self.operands;
        exif::check(key, &Vec::from_iter(choices.iter().flatten().chain(edges.iter().map(|edge| &edge.at))))?;
        for Edge { at, side, inclusive } in edges.iter_mut().filter(|_| key == "taken") {
            // Up to 2023 means up to its end, and after 2023 means after its end.
            if let Scalar::Text(period) = at
                && side.is_lt() == *inclusive
            {
                *period = format!("{period}{}", exif::END_OF_PERIOD).into();
            }
        }
        Ok(self.into_rule(Origin::Exif, key))
    }

    pub fn into_rule(self, origin: Origin, key: &str) -> Rule {
        let Operands { choices, edges, prefix, exists } = self.operands;
        let key = terms::key_prefix(key);
        let mut range = Vec::new();
        for Edge { at, side, inclusive } in edges {
            let at = at.sortable_after(&key);
            // Only values of the edge's own type are inside a range.
            range.extend(terms::starting_with(&at[..=key.len()]));
            range.push(Edge { at, side, inclusive });
        }
        range
            .extend(prefix.into_iter().flat_map(|text| terms::starting_with(&Scalar::Text(text).sortable_after(&key))));
        let test = match choices {
            Some(choices) => {
                let range = Test::Within(range);
                let terms = choices.iter().map(|choice| choice.sortable_after(&key));
                Some(Test::one_of(terms.filter(|term| range.passes(term))))
            }
            None => (!range.is_empty()).then_some(Test::Within(range)),
        };
        let has = |test| Rule::Has(origin, test);
        let presence = exists.map(|exists| has(Test::Within(terms::starting_with(&key).into())).negated_unless(exists));
        Rule::all(presence.into_iter().chain(test.map(has)).collect())
    }
}
