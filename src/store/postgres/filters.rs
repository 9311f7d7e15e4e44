//! Filters in SQL. An image's terms are stored as flat JSON arrays of texts, so a filter needs only built-in operators,
//! which use an index and which postgres_fdw passes on.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::pool::Parameters;
use crate::record::terms::{self, Origin, Test};
use crate::record::{Filter, Metadata, Rule};

/// Those that filters test, and one for the group that each key puts the image in.
pub fn value_terms(metadata: &Metadata) -> String {
    let mut all = terms::of_metadata(metadata);
    for (key, value) in metadata.to_map() {
        all.extend(Metadata::group_of(&value).map(|name| group_term(&key, &name)));
    }
    all.sort_unstable();
    all.dedup();
    json_array(&all)
}

pub fn json_array(terms: &[impl Serialize]) -> String {
    json!(terms).to_string()
}

/// An SQL condition on the columns of ids and terms.
pub fn condition(filter: &Filter, parameters: &mut Parameters) -> String {
    joined(filter.rules(), "true", " AND ", parameters)
}

/// An SQL condition that leaves out the images of these groups.
pub fn outside_groups(key: &str, groups: &[String], parameters: &mut Parameters) -> String {
    let test = Test::one_of(groups.iter().map(|name| group_term(key, name)));
    rule_in_sql(&Rule::Has(Origin::Metadata, test).negated(), parameters)
}

fn joined<'a>(rules: impl Iterator<Item = &'a Rule>, none: &str, joint: &str, parameters: &mut Parameters) -> String {
    let mut parts = std::iter::once(none.to_owned()).chain(rules.map(|rule| rule_in_sql(rule, parameters)));
    format!("({})", parts.join(joint))
}

/// PostgreSQL refuses NUL, which no id holds.
fn rule_in_sql(rule: &Rule, parameters: &mut Parameters) -> String {
    match rule {
        Rule::Has(origin, test) => test_in_sql(*origin, test, parameters),
        Rule::IdIn(ids) => {
            let possible = ids.iter().filter(|id| !id.contains('\0')).cloned().collect_vec();
            format!("id = ANY({})", parameters.add(possible))
        }
        Rule::IdPrefix(prefix) if prefix.contains('\0') => "false".to_owned(),
        Rule::IdPrefix(prefix) => format!("starts_with(id, {})", parameters.add(prefix.clone())),
        Rule::IdContains(part) if part.text.contains('\0') => "false".to_owned(),
        Rule::IdContains(part) => {
            let (capitals, letters): (String, String) = part.folds.iter().copied().unzip();
            let [capitals, letters, text] = [capitals, letters, part.text.clone()].map(|text| parameters.add(text));
            format!("strpos(translate(id, {capitals}, {letters}), {text}) > 0")
        }
        Rule::All(rules) => joined(rules.iter(), "true", " AND ", parameters),
        Rule::Any(rules) => joined(rules.iter(), "false", " OR ", parameters),
        Rule::Not(rule) => format!("NOT ({})", rule_in_sql(rule, parameters)),
    }
}

pub fn column_of(origin: Origin) -> &'static str {
    match origin {
        Origin::Marks => "label_terms",
        Origin::Metadata => "value_terms",
        Origin::Exif => "exif_terms",
    }
}

fn test_in_sql(origin: Origin, test: &Test, parameters: &mut Parameters) -> String {
    let column = column_of(origin);
    match test {
        // Not `?|`, which postgres_fdw keeps to itself because of its collation.
        Test::OneOf(terms) => {
            let arrays = terms.chunks(1).map(json_array).collect_vec();
            format!("{column} @> ANY({}::text[]::jsonb[])", parameters.add(arrays))
        }
        Test::Within(edges) => {
            let mut comparisons = edges.iter().map(|edge| {
                let sign = if edge.side.is_gt() { ">" } else { "<" };
                format!("@ {sign}{} {}", if edge.inclusive { "=" } else { "" }, json!(edge.at))
            });
            let path = format!("$[*] ? ({})", comparisons.join(" && "));
            format!("{column} @? {}::text::jsonpath", parameters.add(path))
        }
    }
}

fn group_term(key: &str, name: &str) -> String {
    format!("g{}", &blake3::hash(json!([key, name]).to_string().as_bytes()).to_hex()[..24])
}
