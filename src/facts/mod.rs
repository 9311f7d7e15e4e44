//! What a file says about its photo: when and with what it was taken, its rating and its keywords.
//!
//! Nothing else is read, so no position, serial number or owner can reach an answer.

mod date;
mod exif;
mod iptc;
mod xmp;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::picture::{Embedded, Format};
use crate::record::Metadata;

const LONGEST_TEXT: usize = 200;
const KEYWORD_BYTES: usize = 16 << 10;

/// Each is there if the file or its sidecar has it.
#[derive(Default, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Exif)]
pub struct Facts {
    /// ISO 8601, by the camera's clock, with its offset if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "2023-07-14T18:30:05+02:00")]
    taken: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    camera: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    lens: Option<String>,
    /// Stars; -1 for a rejected photo.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = -1, maximum = 5)]
    rating: Option<i8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keywords: Vec<String>,
}

/// What one block says, as it is written there.
#[derive(Default)]
struct Said {
    taken: Option<String>,
    /// When the file was made, which for a scan or an export is later.
    created: Option<String>,
    make: Option<String>,
    model: Option<String>,
    lens: Option<String>,
    rating: Option<i8>,
    keywords: Vec<String>,
}

impl Facts {
    pub fn in_picture(format: Format, bytes: &[u8]) -> Self {
        let Embedded { exif, iptc, xmp } = Embedded::of(format, bytes);
        let exif = exif::read(exif);
        let iptc = iptc.map(|block| iptc::read(&block)).unwrap_or_default();
        let xmp = xmp.map(|packet| xmp::read(&packet)).unwrap_or_default();
        // Cameras write the first kind, and editors keep the second up to date.
        Self::from_blocks(&[&exif, &xmp, &iptc], &[&xmp, &iptc, &exif])
    }

    pub fn in_sidecar(bytes: &[u8]) -> Self {
        let xmp = xmp::read(bytes);
        Self::from_blocks(&[&xmp], &[&xmp])
    }

    /// Each list is in the order in which its blocks are trusted.
    fn from_blocks(of_shot: &[&Said], of_editing: &[&Said]) -> Self {
        let first = |field: fn(&Said) -> Option<String>| of_shot.iter().find_map(|said| field(said));
        Self {
            taken: first(|said| said.taken.clone()).or_else(|| first(|said| said.created.clone())),
            camera: first(camera),
            lens: first(|said| tidy(said.lens.as_ref()?).filter(|lens| names_something(lens))),
            rating: of_editing.iter().find_map(|said| said.rating),
            keywords: of_editing
                .iter()
                .map(|said| said.keywords.clone())
                .find(|all| !all.is_empty())
                .unwrap_or_default(),
        }
    }

    pub fn stored(metadata: &Metadata) -> Self {
        serde_json::from_str(metadata.as_str()).unwrap_or_default()
    }

    /// Tidied and within bounds, whoever made them.
    pub fn into_metadata(self) -> Metadata {
        let mut bytes = 0;
        let fits = |keyword: &String| {
            bytes += keyword.len() + 3;
            bytes <= KEYWORD_BYTES
        };
        let tidied = Self {
            taken: self.taken.and_then(|text| date::to_iso_8601(&text)),
            camera: self.camera.and_then(|text| tidy(&text)),
            lens: self.lens.and_then(|text| tidy(&text)),
            rating: self.rating.filter(|stars| (-1..=5).contains(stars)),
            keywords: self.keywords.iter().filter_map(|text| tidy(text)).unique().take_while(fits).collect(),
        };
        match serde_json::to_value(tidied) {
            Ok(Value::Object(object)) => Metadata::new(object).unwrap_or_default(),
            _ => Metadata::default(),
        }
    }
}

/// The model, after its maker unless it says that itself: `Apple iPhone 7`, `NIKON D750`.
fn camera(said: &Said) -> Option<String> {
    const CORPORATE: [&str; 9] =
        ["corporation", "corp", "co", "company", "inc", "ltd", "imaging", "optical", "electronics"];
    let model = said.model.as_deref().and_then(tidy).unwrap_or_default();
    let make = said.make.as_deref().and_then(tidy).unwrap_or_default();
    let is_corporate = |word: &str| CORPORATE.iter().any(|one| word.eq_ignore_ascii_case(one));
    let brand = make.split([' ', ',']).take_while(|word| !is_corporate(word.trim_end_matches('.'))).collect_vec();
    let is_named = brand.iter().any(|word| word.len() > 1 && model.to_lowercase().contains(&word.to_lowercase()));
    tidy(&if is_named { model } else { format!("{} {model}", brand.join(" ")) })
}

/// Without a lens that it knows, a camera writes dashes or zeros.
fn names_something(lens: &str) -> bool {
    lens.chars().any(|character| character.is_alphanumeric() && !"0mf".contains(character))
}

fn tidy(text: &str) -> Option<String> {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let text: String = words.filter(|word| !word.is_empty()).join(" ").nfc().take(LONGEST_TEXT).collect();
    (!text.is_empty()).then_some(text)
}

/// Exif and IPTC seldom say which encoding they have. What is not UTF-8 comes from older Windows programs.
fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(bytes).0.into_owned(), str::to_owned)
}
