//! Filters in SQL. A record's labels and metadata are stored as one flat JSON array of texts, each of which sorts as
//! its [`Scalar`] does. A filter then needs only built-in operators, which use an index and which postgres_fdw passes on.

use itertools::Itertools;
use serde_json::{Value, json};

use super::pool::{Binary, Parameters};
use crate::record::{Condition, Filter, Label, Metadata, Record, Scalar};

const LABELLED: &str = "labelled";

pub fn of(record: &Record) -> Binary {
    let mut facts: Vec<String> = record.labels.iter().map(labelled).collect();
    facts.extend((!facts.is_empty()).then(|| LABELLED.to_owned()));
    facts.extend(record.rejected.iter().map(|key| rejected(key)));
    for (key, value) in record.metadata.to_map() {
        let field = field(&key);
        facts.extend(Scalar::all_in(&value).map(|scalar| valued(&field, &scalar)).unique());
        facts.extend(Metadata::group_of(&value).map(|name| in_group(&key, &name)));
    }
    array(facts)
}

/// An SQL condition on the column `facts`.
pub fn condition(filter: &Filter, parameters: &mut Parameters) -> String {
    let rejection = |label: &Label| rejected(&label.key());
    let required = (filter.labels.iter().map(labelled))
        .chain(filter.rejected.iter().map(rejection))
        .chain(filter.labelled.then(|| LABELLED.to_owned()))
        .collect_vec();
    let forbidden = filter.not_labels.iter().map(labelled).chain(filter.not_rejected.iter().map(rejection));
    let mut parts = vec![none_of(forbidden.collect(), parameters)];
    if !required.is_empty() {
        parts.push(format!("facts @> {}", parameters.add(array(required))));
    }
    parts.extend(filter.metadata.iter().map(|(key, condition)| passing(&field(key), condition, parameters)));
    parts.join(" AND ")
}

/// An SQL condition that leaves out the images of these groups.
pub fn outside_groups(key: &str, groups: &[String], parameters: &mut Parameters) -> String {
    none_of(groups.iter().map(|name| in_group(key, name)).collect(), parameters)
}

fn none_of(facts: Vec<String>, parameters: &mut Parameters) -> String {
    if facts.is_empty() { "true".into() } else { format!("NOT {}", any_of(facts, parameters)) }
}

/// Not `?|`, which postgres_fdw keeps to itself because of its collation.
fn any_of(facts: Vec<String>, parameters: &mut Parameters) -> String {
    format!("facts @> ANY({})", parameters.add(facts.into_iter().map(|fact| array(vec![fact])).collect_vec()))
}

fn array(facts: Vec<String>) -> Binary {
    Binary::json(&Value::from(facts).to_string())
}

fn passing(field: &str, condition: &Condition, parameters: &mut Parameters) -> String {
    if let Some(choices) = &condition.choices {
        let allowed = choices.iter().filter(|choice| condition.place(choice).is_eq());
        return any_of(allowed.map(|choice| valued(field, choice)).collect(), parameters);
    }
    let mut tests = condition.edges().iter().map(|(edge, side, inclusive)| {
        let (bound, sign) = (valued(field, edge), if side.is_gt() { ">" } else { "<" });
        let same_type = json!(bound[..=field.len()]);
        format!("@ starts with {same_type} && @ {sign}{} {}", if *inclusive { "=" } else { "" }, json!(bound))
    });
    format!("facts @? {}", parameters.add(Binary::json(&format!("$[*] ? ({})", tests.join(" && ")))))
}

fn labelled(label: &Label) -> String {
    format!("label:{}", label.as_str())
}

fn rejected(key: &str) -> String {
    format!("rejected:{key}")
}

/// A hash, so that a long key is not repeated for each element of its array.
fn field(key: &str) -> String {
    blake3::hash(key.as_bytes()).to_hex()[..24].to_owned()
}

fn in_group(key: &str, name: &str) -> String {
    format!("group:{}", field(&format!("{}{name}", field(key))))
}

/// The field, a letter for the type, and the value.
fn valued(field: &str, value: &Scalar) -> String {
    match value {
        Scalar::Null => format!("{field}0"),
        Scalar::Bool(value) => format!("{field}b{value}"),
        Scalar::Number(bits, lost) => format!("{field}n{:016x}{:04x}", bits ^ i64::MIN, lost ^ i16::MIN),
        // PostgreSQL refuses NUL; this escape keeps the order.
        Scalar::Text(text) => format!("{field}t{}", text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_sort_as_their_values_do() {
        let values = json!([
            null,
            false,
            true,
            -1e300,
            -3,
            -0.5,
            0,
            7,
            9007199254740992_u64,
            9007199254740993_u64,
            9007199254740995_u64,
            9007199254740996_u64,
            "",
            "\0",
            "\0z",
            "\u{1}",
            "\u{2}",
            "a",
            "a\0",
            "é"
        ]);
        assert!(Scalar::all_in(&values).is_sorted_by(|a, b| a < b && valued("", a) < valued("", b)));
    }
}
