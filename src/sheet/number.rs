//! Numbers as spreadsheets spell them, and the digit strings that only look like numbers.

use std::borrow::Cow;

use serde_json::Number;
use unicode_normalization::UnicodeNormalization;

/// Spreadsheets and JavaScript round longer whole numbers, so those are serial numbers rather than quantities.
const MAX_WHOLE_DIGITS: usize = 15;
/// Keeps a whole number a number where bare digits would be text. A spreadsheet reads the same value.
pub const WHOLE_SUFFIX: &str = "e+0";
/// Thousands separators that never mark decimals.
const GROUP_ONLY: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const CURRENCIES: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
const MINUS: [char; 2] = ['-', '−'];

/// What a cell made of digits is, before its neighbours are considered.
#[derive(Debug, PartialEq)]
pub enum Numeral {
    /// `00123`, or too many digits for a number.
    Code,
    /// `456`: a number, unless it stands among codes.
    Whole(Number),
    /// `-5`, `12,5`, `1,234.50`, `1E+20`, with the decimal mark if there is one.
    Certain(Number, Option<char>),
    /// `1.234` or `1,234`, with its value if that mark is the decimal one.
    DecimalOrThousands(Number, char),
    /// `1,234,567` or `191.615.301`: thousands, a list or a part number.
    Groups(char),
    /// `38,40,42`.
    List,
}

pub fn parse(text: &str) -> Option<Numeral> {
    let has_wide_digits = text.contains(|c| ('０'..='９').contains(&c));
    let text = if has_wide_digits { Cow::Owned(text.nfkc().collect()) } else { Cow::Borrowed(text) };
    plain(&text).or_else(|| amount(&text))
}

/// Whether it is what a spreadsheet leaves of a barcode or a serial number of 12 to 20 digits: `4.00638E+12`.
pub fn is_cut_short(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once("E+") else { return false };
    mantissa.contains(['.', ','])
        && exponent.parse().is_ok_and(|zeros: usize| (11..20).contains(&zeros) && mantissa.len() - 2 < zeros)
}

pub fn currency(text: &str) -> Option<char> {
    text.chars().find(|c| CURRENCIES.contains(c))
}

/// A number in a currency or accounting format: `$5`, `19,99 €`, `(5.25)`, `5.25-`.
fn amount(text: &str) -> Option<Numeral> {
    let currency = currency(text);
    // `(2024)` and `12-` are not amounts.
    if currency.is_none() && !text.contains(['.', ',']) {
        return None;
    }
    let is_padding = |c: char| c.is_whitespace() || Some(c) == currency;
    let text = text.trim_matches(is_padding);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negated = bracketed.or_else(|| text.strip_prefix(MINUS)).or_else(|| text.strip_suffix(MINUS));
    let bare = negated.map_or_else(|| text.to_owned(), |rest| format!("-{}", rest.trim_matches(is_padding)));
    match plain(&bare)? {
        Numeral::Code | Numeral::List => None,
        Numeral::Whole(number) => Some(Numeral::Certain(number, None)),
        numeral => Some(numeral),
    }
}

fn plain(text: &str) -> Option<Numeral> {
    let (sign, unsigned) = text.strip_prefix(MINUS).map_or(("", text), |rest| ("-", rest));
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    if is_digits(unsigned) {
        let has_leading_zero = unsigned.len() > 1 && unsigned.starts_with('0');
        return Some(match text.parse() {
            _ if unsigned.len() > MAX_WHOLE_DIGITS || has_leading_zero => Numeral::Code,
            Ok(number) if sign.is_empty() => Numeral::Whole(number),
            _ => Numeral::Certain(format!("{sign}{unsigned}").parse().ok()?, None),
        });
    }
    if let Some(whole) = text.strip_suffix(WHOLE_SUFFIX).and_then(|whole| whole.parse().ok()) {
        return Some(Numeral::Certain(whole, None));
    }
    decimal(sign, unsigned).or_else(|| without_decimals(sign, unsigned))
}

fn decimal(sign: &str, unsigned: &str) -> Option<Numeral> {
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let Some(at) = mantissa.rfind(['.', ',']) else {
        // `12E3` is more often an article number than 12000; spreadsheets write the exponent's sign.
        let is_scientific = is_digits(mantissa) && exponent.contains(['+', '-']);
        return Some(Numeral::Certain(is_scientific.then(|| format!("{sign}{unsigned}"))?.parse().ok()?, None));
    };
    let whole = &mantissa[..at];
    let fraction = &mantissa[at + 1..];
    let (mark, other_mark) = if mantissa[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
    let digits = match whole {
        "" => "0".to_owned(),
        _ if is_digits(whole) => whole.to_owned(),
        _ => ungroup(whole, &[other_mark]).or_else(|| ungroup(whole, &GROUP_ONLY))?,
    };
    let number = is_digits(fraction).then(|| format!("{sign}{digits}.{fraction}{exponent}"))?.parse().ok()?;
    Some(match ungroup(unsigned, &[mark]) {
        Some(_) => Numeral::DecimalOrThousands(number, mark),
        None => Numeral::Certain(number, Some(mark)),
    })
}

fn without_decimals(sign: &str, unsigned: &str) -> Option<Numeral> {
    // Not the plain space: `123 456 789` is a phone number.
    if let Some(digits) = ungroup(unsigned, &GROUP_ONLY[1..]) {
        return Some(Numeral::Certain(format!("{sign}{digits}").parse().ok()?, None));
    }
    let group_mark = ['.', ','].into_iter().find(|&mark| ungroup(unsigned, &[mark]).is_some());
    group_mark.map(Numeral::Groups).or_else(|| unsigned.split(',').all(is_digits).then_some(Numeral::List))
}

/// The digits of a whole number that is written in groups of three.
fn ungroup(text: &str, separators: &[char]) -> Option<String> {
    let (first, rest) = text.split_once(separators)?;
    let is_grouped = is_digits(first)
        && first.len() <= 3
        && !first.starts_with('0')
        && rest.split(separators).all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| text.replace(separators, ""))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number as a cell that [`parse`] reads as the same number.
pub fn write(number: &Number) -> String {
    let text = number.to_string();
    match parse(&text) {
        Some(Numeral::Code) => text + WHOLE_SUFFIX,
        None => text.replace('e', "e+"),
        Some(_) => text,
    }
}
