//! JSON values in the order by which filters and groups compare them.

use serde_json::{Number, Value};

/// Values of different types are never equal; `5` and `5.0` are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Null,
    Bool(bool),
    /// The nearest `f64`, as bits that sort as it does, and what a large integer lost to that rounding.
    Number(i64, i16),
    Text(Box<str>),
}

impl Scalar {
    /// `None` for an array or an object.
    pub fn new(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(Self::Null),
            Value::Bool(value) => Some(Self::Bool(*value)),
            Value::Number(number) => Self::number(number),
            Value::String(text) => Some(Self::Text(text.as_str().into())),
            Value::Array(_) | Value::Object(_) => None,
        }
    }

    /// What a filter can match in a value: itself, or each of an array's elements.
    pub fn all_in(value: &Value) -> impl Iterator<Item = Self> {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Self::new)
    }

    fn number(number: &Number) -> Option<Self> {
        let rounded = number.as_f64()?;
        let lost = number.as_i128().map_or(0, |exact| exact - rounded as i128);
        let magnitude = rounded.abs().to_bits().cast_signed();
        Some(Self::Number(if rounded < 0.0 { -magnitude } else { magnitude }, lost as i16))
    }

    /// A letter for the type and then the value, as text that sorts as the value does. It holds no NUL, which PostgreSQL
    /// refuses.
    pub fn sortable_after(&self, prefix: &str) -> String {
        match self {
            Self::Null => format!("{prefix}0"),
            Self::Bool(value) => format!("{prefix}b{value}"),
            Self::Number(bits, lost) => format!("{prefix}n{:016x}{:04x}", bits ^ i64::MIN, lost ^ i16::MIN),
            Self::Text(text) => format!("{prefix}t{}", text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01")),
        }
    }

    pub fn has_type_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_sortable_text_sorts_as_the_value_does() {
        let large = 1_u64 << 53;
        let numbers = json!([-1e300, -3, -0.5, 0, 7, large, large + 1, large + 3, large + 4]);
        let texts = json!(["", "\0", "\0z", "\u{1}", "\u{2}", "a", "a\0", "é"]);
        let rising = [json!([null, false, true]), numbers, texts];
        let values = rising.iter().flat_map(Scalar::all_in);
        assert!(values.is_sorted_by(|a, b| a < b && a.sortable_after("") < b.sortable_after("")));
    }

    #[test]
    fn numbers_compare_by_value() {
        let rising =
            [json!(-3.5), json!(-3), json!(0), json!(0.1), json!(9007199254740992_u64), json!(9007199254740993_u64)];
        assert!(rising.iter().map(Scalar::new).is_sorted_by(|a, b| a < b));
        assert_eq!(Scalar::new(&json!(5)), Scalar::new(&json!(5.0)));
        assert_eq!(Scalar::new(&json!(0)), Scalar::new(&json!(-0.0)));
        assert_ne!(Scalar::new(&json!(5)), Scalar::new(&json!("5")));
    }
}
