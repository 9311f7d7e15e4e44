//! Dates as spreadsheets show them. They are stored in ISO 8601, in which they compare as dates.

use chrono::{NaiveDate, NaiveTime};

const TIMES: [&str; 4] = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// A cell's value if the day comes before the month, and if it comes after. One of them at least is a date.
pub struct Readings {
    pub day_first: Option<String>,
    pub month_first: Option<String>,
}

/// `None` also for ISO 8601 itself, which stays as it is.
pub fn parse(cell: &str) -> Option<Readings> {
    let (date, time) = cell.split_once(' ').unwrap_or((cell, ""));
    let separator = date.chars().find(|c| !c.is_ascii_digit()).filter(|c| "/.-".contains(*c))?;
    let [first, second, third] = date.split(separator).collect::<Vec<_>>()[..] else { return None };
    let time = match time {
        "" => String::new(),
        _ => format!("T{}", TIMES.iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok())?),
    };
    let iso = |year: &str, month: &str, day: &str| {
        let fits = year.len() == 4 && year.starts_with(['1', '2']) && month.len() <= 2 && day.len() <= 2;
        let date = NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?);
        date.filter(|_| fits).map(|date| format!("{date}{time}"))
    };
    let (day_first, month_first) = match (first.len(), separator) {
        (4, '/') => (iso(first, second, third), iso(first, second, third)),
        // Nobody writes the month first with points.
        (_, '.') => (iso(third, second, first), iso(third, second, first)),
        _ => (iso(third, second, first), iso(third, first, second)),
    };
    (day_first.is_some() || month_first.is_some()).then_some(Readings { day_first, month_first })
}

/// Such as `04/03/24`, whose century and order nothing tells.
pub fn has_short_year(cell: &str) -> bool {
    cell.rsplit_once(['/', '.'])
        .is_some_and(|(rest, year)| year.len() == 2 && parse(&format!("{rest}/20{year}").replace('.', "/")).is_some())
}
