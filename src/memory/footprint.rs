//! How much memory JSON takes once it is parsed, which can be a hundred times its text.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// A value's place in a list that has just doubled.
const VALUE_BYTES: u64 = 64;
/// The first node of a `BTreeMap`, and the first places of a `Vec`.
const OBJECT_BYTES: u64 = 640;
const ARRAY_BYTES: u64 = 128;
const COPIES_OF_TEXT: u64 = 3;

/// Counts JSON without building it.
#[derive(Default)]
pub struct Footprint {
    pub bytes: u64,
}

impl Footprint {
    /// After an error, what came before it has been counted.
    pub fn add_json(&mut self, text: &str) -> serde_json::Result<()> {
        self.deserialize(&mut serde_json::Deserializer::from_str(text))
    }

    pub fn add_object(&mut self, object: &serde_json::Map<String, serde_json::Value>) {
        self.deserialize(object).expect("every value can be counted");
    }

    pub fn add_text(&mut self, text: &str) {
        self.bytes += COPIES_OF_TEXT * text.len() as u64;
    }
}

impl<'de> DeserializeSeed<'de> for &mut Footprint {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.bytes += VALUE_BYTES;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Footprint {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.add_text(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.bytes += ARRAY_BYTES;
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.bytes += OBJECT_BYTES;
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        Ok(())
    }
}
