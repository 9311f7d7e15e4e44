//! Filters in SQL. An image's terms are stored as flat JSON arrays of texts, so a filter needs only built-in operators,
//! which use an index and which postgres_fdw passes on.

use itertools::Itertools;
use serde_json::json;

use super::pool::Parameters;
use crate::record::terms::{self, Clause, Origin, Test};
use crate::record::{Filter, Metadata};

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

pub fn json_array(terms: &[String]) -> String {
    json!(terms).to_string()
}

/// An SQL condition on the columns of terms.
pub fn condition(filter: &Filter, parameters: &mut Parameters) -> String {
    let clauses = terms::clauses(filter).into_iter().map(|clause| clause_in_sql(&clause, parameters));
    std::iter::once("true".to_owned()).chain(clauses).join(" AND ")
}

/// An SQL condition that leaves out the images of these groups.
pub fn outside_groups(key: &str, groups: &[String], parameters: &mut Parameters) -> String {
    let test = Test::OneOf(groups.iter().map(|name| group_term(key, name)).collect());
    clause_in_sql(&Clause { origin: Origin::Metadata, test, negated: true }, parameters)
}

fn clause_in_sql(clause: &Clause, parameters: &mut Parameters) -> String {
    let column = match clause.origin {
        Origin::Marks => "label_terms",
        Origin::Metadata => "value_terms",
    };
    let passes = match &clause.test {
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
    };
    if clause.negated { format!("NOT {passes}") } else { passes }
}

fn group_term(key: &str, name: &str) -> String {
    format!("g{}", &blake3::hash(json!([key, name]).to_string().as_bytes()).to_hex()[..24])
}
