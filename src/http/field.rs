//! One field of a request. URLs and forms carry only text, so the type that the route declares says how to read it.

use serde::de::value::SeqDeserializer;
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Error;
use serde_json::value::RawValue;

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Json(&'a RawValue),
    /// Each time that it was given in the URL or a form.
    Texts(&'a [String]),
}

enum Content<'a> {
    Json(&'a RawValue),
    Text(&'a str),
}

impl<'a> Field<'a> {
    /// Text is taken as JSON where it is that, as in `limit=5` or `filter={…}`.
    fn content(self) -> Result<Content<'a>, Error> {
        let text = match self {
            Self::Json(json) => return Ok(Content::Json(json)),
            Self::Texts(texts) => only(texts)?,
        };
        match serde_json::from_str::<&RawValue>(text) {
            Ok(json) if json.get() != "null" => Ok(Content::Json(json)),
            Err(error) if text.starts_with(['{', '[']) => Err(Error::custom(format!("is not valid JSON: {error}"))),
            _ => Ok(Content::Text(text)),
        }
    }
}

fn only(texts: &[String]) -> Result<&str, Error> {
    let [text] = texts else { return Err(Error::custom("is given twice; give it once")) };
    Ok(text)
}

/// A list is given by repeating its field, or as a JSON array. `[1]` is a label like any other.
fn list_items(text: &String) -> Vec<Field<'_>> {
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(items) if items.iter().all(|item| item.get().starts_with(['"', '{'])) => {
            items.into_iter().map(Field::Json).collect()
        }
        _ => vec![Field::Texts(std::slice::from_ref(text))],
    }
}

impl<'de> Deserializer<'de> for Field<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.content()? {
            Content::Json(json) => json.deserialize_any(visitor),
            Content::Text(text) => visitor.visit_str(text),
        }
    }

    /// `id=007` stays as it was typed.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(json) => json.deserialize_string(visitor),
            Self::Texts(texts) => visitor.visit_str(only(texts)?),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(json) => json.deserialize_seq(visitor),
            Self::Texts(texts) => SeqDeserializer::new(texts.iter().flat_map(list_items)).deserialize_any(visitor),
        }
    }

    /// Python writes `True`.
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.content()? {
            Content::Text(text @ ("True" | "False")) => visitor.visit_bool(text == "True"),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Texts([_, _, ..]) => self.deserialize_seq(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(json) if json.get() == "null" => visitor.visit_none(),
            field => visitor.visit_some(field),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.content()? {
            Content::Json(json) if json.get().starts_with('"') => json.deserialize_enum(name, variants, visitor),
            Content::Json(json) => visitor.visit_enum(json.get().into_deserializer()),
            Content::Text(text) => visitor.visit_enum(text.into_deserializer()),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct
        tuple_struct map struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Field<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    fn texts(texts: &[&str]) -> Field<'static> {
        Field::Texts(Vec::from_iter(texts.iter().map(|&text| text.to_owned())).leak())
    }

    #[test]
    fn the_declared_type_decides_what_text_means() {
        assert_eq!(Option::<String>::deserialize(texts(&["5"])).unwrap().unwrap(), "5");
        assert_eq!(Option::<u32>::deserialize(texts(&["5"])).unwrap(), Some(5));
        assert_eq!(<[f64; 2]>::deserialize(texts(&["[0.5, 1]"])).unwrap(), [0.5, 1.0]);
        let labels = Vec::<String>::deserialize(texts(&["7", r#"["a", "b"]"#, "[1]"]));
        assert_eq!(labels.unwrap(), ["7", "a", "b", "[1]"]);
    }

    #[test]
    fn only_a_list_may_be_repeated() {
        assert!(String::deserialize(texts(&["a", "b"])).unwrap_err().to_string().contains("twice"));
        assert!(u32::deserialize(texts(&["1", "2"])).unwrap_err().to_string().contains("twice"));
    }
}
