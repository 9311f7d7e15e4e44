//! The dates of Exif, IPTC and XMP in one spelling.

use chrono::{FixedOffset, NaiveDate, NaiveTime};

/// As precise as it was given, down to seconds. `None` for what a camera writes when its clock was never set.
pub fn to_iso_8601(text: &str) -> Option<String> {
    let text = text.trim_matches([' ', '\0']);
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, ""));
    let parts: Vec<u32> = date.split([':', '-', '/']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let year = *parts.first().filter(|year| (1000..=9999).contains(*year))?;
    let day = match parts[1..] {
        [] | [0] | [0, 0] => return Some(year.to_string()),
        [month @ 1..=12] | [month @ 1..=12, 0] => return Some(format!("{year}-{month:02}")),
        [month, day] => NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?,
        _ => return None,
    };
    let (clock, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let read = |pattern| NaiveTime::parse_from_str(clock.trim(), pattern).ok();
    let Some(clock) = ["%H:%M:%S%.f", "%H:%M", "%H%M%S"].into_iter().find_map(read) else {
        return Some(day.to_string());
    };
    let offset = if zone == "Z" { "+00:00" } else { zone }.parse::<FixedOffset>().map(|offset| offset.to_string());
    Some(format!("{day}T{}{}", clock.format("%H:%M:%S"), offset.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_becomes_one() {
        for (written, expected) in [
            ("2019:06:06 07:29:51", Some("2019-06-06T07:29:51")),
            ("2019:06:06 07:29:51+02:00", Some("2019-06-06T07:29:51+02:00")),
            ("2009-08-29T13:18:08.017Z", Some("2009-08-29T13:18:08+00:00")),
            ("2009-08-29T13:18-05:00", Some("2009-08-29T13:18:00-05:00")),
            ("2009:08:29 131808+0530", Some("2009-08-29T13:18:08+05:30")),
            ("1954:07:00", Some("1954-07")),
            ("1954", Some("1954")),
            ("0000:00:00 00:00:00", None),
            ("    :  :     :  :  ", None),
            ("2023:02:30 10:00:00", None),
        ] {
            assert_eq!(to_iso_8601(written).as_deref(), expected, "{written}");
            assert_eq!(expected.and_then(to_iso_8601).as_deref(), expected);
        }
    }
}
