//! Why a file cannot be read, and what to change in it.

/// A fault in a metadata file. Lines count from 1.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SheetError {
    #[error("this is a workbook (.xlsx, .xls or .ods) or a ZIP archive; save the sheet as \"CSV UTF-8\"")]
    Workbook,
    #[error("line {line}: {} is not UTF-8 text; save the file as \"CSV UTF-8\"", shown(.found))]
    Encoding { line: usize, found: String },
    #[error("line {line}: {} holds a NUL character; remove it, or save the file as \"CSV UTF-8\"", shown(.found))]
    Nul { line: usize, found: String },
    #[error(
        "line {line}: no column is named `id`, here in {} or below; give that name to the column of picture paths or, \
         if this is JSON Lines, remove the lines above the first object",
        shown(.found)
    )]
    NoIdColumn { line: usize, found: String },
    #[error(
        "line {line}: the columns {} and {} have the same name, letter case aside; rename or remove one",
        shown(.first), shown(.second)
    )]
    RepeatedColumn { line: usize, first: String, second: String },
    #[error("line {line}: the column name {} is longer than {limit} bytes; shorten it", shown(.name))]
    LongColumnName { line: usize, name: String, limit: usize },
    #[error(
        "line {line}: {} is in column {column}, which has no name; name the column or, if one value was split at a \
         separator, put that value in double quotes",
        shown(.found)
    )]
    UnnamedColumn { line: usize, column: usize, found: String },
    #[error(
        "line {line}: the double quote before {} is not closed at the end of its cell; close it, and write a quote \
         inside a cell twice",
        shown(.found)
    )]
    UnclosedQuote { line: usize, found: String },
    #[error("line {line}: {} has a space before its opening quote, so it is not quoted; remove the space", shown(.found))]
    SpaceBeforeQuote { line: usize, found: String },
    #[error("line {line}: {reason}; save the file again as \"CSV UTF-8\"")]
    Csv { line: usize, reason: String },
    #[error(
        "line {line}: {} in column {} is ambiguous, as its `{mark}` may mark decimals, thousands or a list; write it \
         without separators (1234), with a fourth decimal (1{mark}2340) or, if it is text, with double quotes in the cell",
        shown(.found), shown(.column)
    )]
    AmbiguousNumber { line: usize, column: String, found: String, mark: char },
    #[error(
        "line {line}: {} in column {} follows amounts in {first}; move the currency to a column of its own",
        shown(.found), shown(.column)
    )]
    MixedCurrencies { line: usize, column: String, found: String, first: char },
    #[error(
        "line {line}: {} in column {} is ambiguous, as the column does not show whether the day or the month comes \
         first; write dates as 2024-03-04",
        shown(.found), shown(.column)
    )]
    AmbiguousDate { line: usize, column: String, found: String },
    #[error(
        "line {line}: {} in column {} is what a spreadsheet leaves of a long number, whose other digits are lost; \
         load that column as text from its source or, if this is a measurement, write a small `e`",
        shown(.found), shown(.column)
    )]
    CutShort { line: usize, column: String, found: String },
    #[error("line {line}: the row {} has no id; fill in its `id` or remove the row", shown(.found))]
    MissingId { line: usize, found: String },
    #[error("line {line}: the id {} is also on line {first_line}; merge the two rows or remove one", shown(.id))]
    RepeatedId { line: usize, first_line: usize, id: String },
    #[error("line {line}: the key {} is given twice; remove one", shown(.key))]
    RepeatedKey { line: usize, key: String },
    #[error("line {line}: `{field}` is {}; make it {expected}", shown(.found))]
    WrongType { line: usize, field: &'static str, found: String, expected: &'static str },
    #[error("line {line}: {} is not a JSON object ({reason}); write one whole object on each line", shown(.found))]
    Json { line: usize, found: String, reason: String },
    #[error("this is one JSON array; write one object on each line instead, for example with `jq -c '.[]'`")]
    JsonArray,
}

/// A cell that is read, but perhaps not as it was meant.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {} in column {} stays text, so no range of numbers or dates matches it", shown(.found), shown(.column))]
pub struct Stray {
    pub line: usize,
    pub column: String,
    pub found: String,
}

/// The start of a user's text, made safe to print on one line of a terminal.
fn shown(text: &str) -> String {
    const LIMIT: usize = 80;
    let start: String = text.chars().take(LIMIT).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{start}{}`", if text.chars().nth(LIMIT).is_some() { "…" } else { "" })
}
