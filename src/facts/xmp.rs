//! What an XMP packet says, in a picture or beside it.

use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{LocalName, Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};

use super::date::to_iso_8601;
use super::{Said, text};

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const MOST_VALUES: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Property {
    Original,
    DateCreated,
    CreateDate,
    Make,
    Model,
    Lens,
    Rating,
    Subject,
}

fn property((namespace, name): (ResolveResult, LocalName)) -> Option<Property> {
    let ResolveResult::Bound(Namespace(namespace)) = namespace else { return None };
    Some(match (namespace, name.into_inner()) {
        ("http://ns.adobe.com/exif/1.0/", "DateTimeOriginal") => Property::Original,
        ("http://ns.adobe.com/photoshop/1.0/", "DateCreated") => Property::DateCreated,
        ("http://ns.adobe.com/xap/1.0/", "CreateDate") => Property::CreateDate,
        ("http://ns.adobe.com/xap/1.0/", "Rating") => Property::Rating,
        ("http://ns.adobe.com/tiff/1.0/", "Make") => Property::Make,
        ("http://ns.adobe.com/tiff/1.0/", "Model") => Property::Model,
        ("http://cipa.jp/exif/1.0/", "LensModel") | ("http://ns.adobe.com/exif/1.0/aux/", "Lens") => Property::Lens,
        ("http://purl.org/dc/elements/1.1/", "subject") => Property::Subject,
        _ => return None,
    })
}

pub fn read(packet: &[u8]) -> Said {
    let text = match encoding_rs::Encoding::for_bom(packet) {
        Some((encoding, _)) => encoding.decode(packet).0,
        None => text(packet).into(),
    };
    let mut values = Vec::new();
    // What came before a fault still counts.
    let _ = read_values(&text, &mut values);
    let all = |wanted| values.iter().filter(move |(property, _)| *property == wanted).map(|(_, value)| value);
    let first = |wanted| all(wanted).next().cloned();
    let date = |wanted| all(wanted).find_map(|value| to_iso_8601(value));
    Said {
        taken: date(Property::Original).or_else(|| date(Property::DateCreated)),
        created: date(Property::CreateDate),
        make: first(Property::Make),
        model: first(Property::Model),
        lens: first(Property::Lens),
        rating: first(Property::Rating).and_then(|stars| Some(stars.parse::<f32>().ok()?.round() as i8)),
        keywords: all(Property::Subject).cloned().collect(),
    }
}

/// A property is an attribute or a child of a description at the top. Deeper ones are about a face, or a layer's source.
fn read_values(text: &str, values: &mut Vec<(Property, String)>) -> quick_xml::Result<()> {
    let mut reader = NsReader::from_str(text);
    // How far below `rdf:RDF` the next element lies, once that has begun.
    let mut depth = None;
    let mut open = None;
    let mut content = String::new();
    while values.len() < MOST_VALUES {
        match reader.read_event()? {
            Event::Empty(element) if depth == Some(0) => read_attributes(&reader, &element, values)?,
            Event::Start(element) => {
                let name = reader.resolver().resolve_element(element.name());
                match depth {
                    None if name.0 != ResolveResult::Bound(Namespace(RDF)) => continue,
                    Some(0) => read_attributes(&reader, &element, values)?,
                    Some(1) => open = property(name),
                    _ => {}
                }
                depth = Some(depth.map_or(0, |depth: usize| depth + 1));
                content.clear();
            }
            Event::Text(part) => content.push_str(&part),
            Event::CData(part) => content.push_str(&part),
            Event::GeneralRef(name) => content.push_str(&quick_xml::escape::unescape(&format!("&{};", &*name))?),
            Event::End(_) => {
                let value = Some(content.trim()).filter(|value| !value.is_empty());
                values.extend(open.zip(value.map(str::to_owned)));
                content.clear();
                depth = depth.and_then(|depth| depth.checked_sub(1));
                open = open.filter(|_| depth > Some(1));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    Ok(())
}

fn read_attributes(
    reader: &NsReader<&[u8]>,
    description: &BytesStart,
    values: &mut Vec<(Property, String)>,
) -> quick_xml::Result<()> {
    // The check for repeated names takes long when there are many.
    for attribute in description.attributes().with_checks(false).take(MOST_VALUES) {
        let attribute = attribute?;
        if let Some(property) = property(reader.resolver().resolve_attribute(attribute.key)) {
            values.push((property, attribute.normalized_value(XmlVersion::Implicit1_0)?.trim().to_owned()));
        }
    }
    Ok(())
}
