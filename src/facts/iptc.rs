//! What an IPTC block says.

use super::date::to_iso_8601;
use super::{Said, text};

const KEYWORD: u8 = 25;
const DATE_CREATED: u8 = 55;
const TIME_CREATED: u8 = 60;
const APPLICATION_RECORD: u8 = 2;
const MOST_KEYWORDS: usize = 10_000;

pub fn read(block: &[u8]) -> Said {
    let all = |wanted: u8| data_sets(block).filter(move |&(tag, _)| tag == [APPLICATION_RECORD, wanted]);
    let first = |wanted| all(wanted).next().map(|(_, value)| text(value));
    let taken = first(DATE_CREATED).and_then(|day| {
        let time = first(TIME_CREATED).unwrap_or_default();
        to_iso_8601(&format!("{}:{}:{} {time}", day.get(..4)?, day.get(4..6)?, day.get(6..)?))
    });
    let keywords = all(KEYWORD).take(MOST_KEYWORDS).map(|(_, value)| text(value)).collect();
    Said { taken, keywords, ..Said::default() }
}

/// Each one's record and number, and its value.
fn data_sets(mut rest: &[u8]) -> impl Iterator<Item = ([u8; 2], &[u8])> {
    std::iter::from_fn(move || {
        // A length with its top bit set leads to a preview, after which nothing is wanted.
        let &[0x1C, record, number, high @ ..0x80, low, ref after @ ..] = rest else { return None };
        let value;
        (value, rest) = after.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        Some(([record, number], value))
    })
}
