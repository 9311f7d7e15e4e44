//! The keys of an image's `exif`, as filters and sort orders name them.

use super::Scalar;

pub const KEYS: [&str; 5] = ["taken", "camera", "lens", "rating", "keywords"];
/// Sorts after every character of a date.
pub const END_OF_PERIOD: char = '~';

/// The key that a sort order such as `exif.taken` names.
pub fn sorted_key(order: &str) -> Option<&str> {
    order.strip_prefix("exif.").filter(|key| KEYS.contains(key))
}

/// A value of another type would match nothing, in silence.
pub fn check(key: &str, values: &[&Scalar]) -> Result<(), String> {
    if !KEYS.contains(&key) {
        return Err(format!("`exif` has no key `{key}`, only {}", KEYS.join(", ")));
    }
    let is_fit = |value: &&Scalar| match value {
        Scalar::Number(..) => key == "rating",
        Scalar::Text(_) => key != "rating",
        _ => false,
    };
    match key {
        _ if values.iter().all(is_fit) => Ok(()),
        "rating" => Err("`rating` takes a number".into()),
        "taken" => Err(r#"`taken` takes a date as text, such as "2023" or "2023-07-14""#.into()),
        _ => Err(format!("`{key}` takes text")),
    }
}
