//! The type of a cell in the light of its column and its file: `456` among codes, `1.234` among decimal commas.

use serde_json::Value;

use super::cell::{self, Spelling};
use super::number::{self, Numeral};

/// The decimal marks that were seen in numbers that can be read in only one way.
#[derive(Clone, Copy, Default)]
struct DecimalMarks {
    point: bool,
    comma: bool,
}

impl DecimalMarks {
    fn add(&mut self, mark: char) {
        self.point |= mark == '.';
        self.comma |= mark == ',';
    }

    fn only(self, mark: char) -> bool {
        (self.point, self.comma) == (mark == '.', mark == ',')
    }
}

#[derive(Clone, Default)]
struct Seen {
    marks: DecimalMarks,
    codes: bool,
    lists: bool,
    words: bool,
    first_currency: Option<char>,
}

/// Why a cell has no safe value.
pub enum Doubt {
    /// The file does not show what this mark means.
    Mark(char),
    /// The column began in this other currency, and a bare number would lose the difference.
    Currency(char),
}

/// What the cells of a file show about its conventions. Observe every cell before asking for a value.
pub struct Typing {
    columns: Vec<Seen>,
    marks: DecimalMarks,
    /// Spreadsheets separate by semicolons where the comma marks decimals, and the point thousands.
    semicolons: bool,
}

impl Typing {
    pub fn new(columns: usize, delimiter: u8) -> Self {
        Self { columns: vec![Seen::default(); columns], marks: DecimalMarks::default(), semicolons: delimiter == b';' }
    }

    pub fn observe(&mut self, column: usize, cell: &str) {
        let seen = &mut self.columns[column];
        let spelling = cell::spelling(cell);
        if matches!(spelling, Spelling::Numeral(_)) {
            seen.first_currency = seen.first_currency.or_else(|| number::currency(cell));
        }
        match spelling {
            Spelling::Text => seen.words = true,
            Spelling::Numeral(Numeral::Code) => seen.codes = true,
            Spelling::Numeral(Numeral::List) => seen.lists = true,
            Spelling::Numeral(Numeral::Certain(_, Some(mark))) => {
                seen.marks.add(mark);
                self.marks.add(mark);
            }
            _ => {}
        }
    }

    pub fn value(&self, column: usize, cell: &str) -> Result<Value, Doubt> {
        let seen = &self.columns[column];
        let spelling = cell::spelling(cell);
        if let (Spelling::Numeral(_), Some(first)) = (&spelling, seen.first_currency)
            && number::currency(cell).is_some_and(|currency| currency != first)
        {
            return Err(Doubt::Currency(first));
        }
        Ok(match spelling {
            Spelling::Json(value) => value,
            Spelling::LocalBoolean(value) if !seen.words => value.into(),
            Spelling::Numeral(numeral) => match numeral {
                Numeral::Whole(number) if !seen.codes => number.into(),
                Numeral::Certain(_, Some(',')) | Numeral::DecimalOrThousands(_, ',') if seen.lists => {
                    return Err(Doubt::Mark(','));
                }
                Numeral::Certain(number, _) => number.into(),
                Numeral::DecimalOrThousands(number, mark) if self.marks_decimals(seen, mark) => number.into(),
                Numeral::DecimalOrThousands(_, mark) => return Err(Doubt::Mark(mark)),
                Numeral::Groups(mark) if mark == ',' || !self.marks_decimals(seen, mark) => {
                    return Err(Doubt::Mark(mark));
                }
                Numeral::Whole(_) | Numeral::Code | Numeral::List | Numeral::Groups(_) => cell.into(),
            },
            Spelling::Text | Spelling::LocalBoolean(_) => cell::read_text(cell).into(),
        })
    }

    fn marks_decimals(&self, column: &Seen, mark: char) -> bool {
        let by_default = mark == '.' && !self.marks.comma && !self.semicolons;
        by_default || column.marks.only(mark) || self.marks.only(mark)
    }
}
