//! The type of a cell in the light of its column and its file: `456` among codes, `1.234` among decimal commas.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cell::{self, Spelling};
use super::date::{self, Readings};
use super::number::{self, Numeral};

#[derive(Clone, Default)]
struct Seen {
    /// The decimal marks of numbers that can be read in only one way.
    marks: BTreeSet<char>,
    codes: bool,
    lists: bool,
    words: usize,
    numbers: usize,
    dates: usize,
    /// Whether some date can be read only so.
    day_first: bool,
    month_first: bool,
    first_currency: Option<char>,
}

const DATE_ORDER: &str =
    "is ambiguous, as no cell shows whether the day or the month comes first; write dates as 2024-03-04";
const CUT_SHORT: &str =
    "is a long number whose last digits are lost; load the column as text, or write a measurement with a small `e`";

fn ambiguous(mark: char) -> String {
    format!(
        "is ambiguous, as its `{mark}` may mark decimals, thousands or a list; write it without separators (1234), \
         with a fourth decimal (1{mark}2340) or, if it is text, with double quotes in the cell"
    )
}

/// What the cells of a file show about its conventions. Observe every cell before asking for a value.
pub struct Typing {
    columns: Vec<Seen>,
    marks: BTreeSet<char>,
    /// Spreadsheets separate by semicolons where the comma marks decimals, and the point thousands.
    semicolons: bool,
}

impl Typing {
    pub fn new(columns: usize, delimiter: u8) -> Self {
        Self { columns: vec![Seen::default(); columns], marks: BTreeSet::new(), semicolons: delimiter == b';' }
    }

    pub fn observe(&mut self, column: usize, cell: &str) {
        let seen = &mut self.columns[column];
        let spelling = cell::spelling(cell);
        if matches!(spelling, Spelling::Numeral(_)) {
            seen.first_currency = seen.first_currency.or_else(|| number::currency(cell));
            seen.numbers += 1;
        }
        match spelling {
            Spelling::Text => seen.words += 1,
            Spelling::Date(Readings { day_first, month_first }) => {
                seen.dates += 1;
                seen.day_first |= month_first.is_none();
                seen.month_first |= day_first.is_none();
            }
            Spelling::Numeral(Numeral::Code) => seen.codes = true,
            Spelling::Numeral(Numeral::List) => seen.lists = true,
            Spelling::Numeral(Numeral::Certain(_, Some(mark))) => {
                seen.marks.insert(mark);
                self.marks.insert(mark);
            }
            _ => {}
        }
    }

    /// Fails with the reason why the cell has no safe value.
    pub fn value(&self, column: usize, cell: &str) -> Result<Value, String> {
        let seen = &self.columns[column];
        let spelling = cell::spelling(cell);
        if let (Spelling::Numeral(_), Some(first)) = (&spelling, seen.first_currency)
            && number::currency(cell).is_some_and(|currency| currency != first)
        {
            return Err(format!("follows amounts in {first}; move the currency to a column of its own"));
        }
        Ok(match spelling {
            Spelling::Json(value) => value,
            Spelling::LocalBoolean(value) if seen.words == 0 => value.into(),
            Spelling::Date(readings) if seen.dates >= seen.words => match (seen.day_first, seen.month_first) {
                (true, false) => readings.day_first.into(),
                (false, true) => readings.month_first.into(),
                _ if readings.day_first == readings.month_first => readings.day_first.into(),
                _ => Err(DATE_ORDER)?,
            },
            Spelling::Numeral(_) if number::is_cut_short(cell) => Err(CUT_SHORT)?,
            Spelling::Numeral(numeral) => match numeral {
                Numeral::Whole(number) if !seen.codes => number.into(),
                Numeral::Certain(_, Some(',')) | Numeral::DecimalOrThousands(_, ',') if seen.lists => {
                    Err(ambiguous(','))?
                }
                Numeral::Certain(number, _) => number.into(),
                Numeral::DecimalOrThousands(number, mark) if self.marks_decimals(seen, mark) => number.into(),
                Numeral::DecimalOrThousands(_, mark) => Err(ambiguous(mark))?,
                Numeral::Groups(mark) if mark == ',' || !self.marks_decimals(seen, mark) => Err(ambiguous(mark))?,
                Numeral::Whole(_) | Numeral::Code | Numeral::List | Numeral::Groups(_) => cell.into(),
            },
            Spelling::Text | Spelling::LocalBoolean(_) | Spelling::Date(_) => cell::read_text(cell).into(),
        })
    }

    /// Whether it stays text where its column, or its own look, leads one to expect a number or a date.
    pub fn is_stray(&self, column: usize, cell: &str) -> bool {
        let seen = &self.columns[column];
        let is_outnumbered = seen.dates >= seen.words || (seen.numbers >= seen.words && !seen.codes);
        let is_error = cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A");
        let is_text = matches!(cell::spelling(cell), Spelling::Text) && !cell.starts_with('"');
        is_text && (is_outnumbered || is_error || date::has_short_year(cell))
    }

    fn marks_decimals(&self, column: &Seen, mark: char) -> bool {
        let by_default = mark == '.' && !self.marks.contains(&',') && !self.semicolons;
        by_default || [&column.marks, &self.marks].iter().any(|marks| marks.iter().eq([&mark]))
    }
}
