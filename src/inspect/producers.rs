//! The `producers` custom section, in which compilers and tools leave their names.

use wasmparser::{KnownCustom, Parser, Payload, ProducersFieldValue, ProducersSectionReader};

use crate::module::Layout;

/// Each language and tool that a module lists, with its version. A damaged field ends the list.
pub fn producers(layout: &Layout) -> Vec<String> {
    let mut producers = Vec::new();
    let payloads = Parser::new(0).parse_all(layout.bytes).flatten();
    for section in payloads.filter_map(as_producers_section) {
        for field in section {
            let Ok(field) = field else {
                return producers;
            };
            let values = field.values.into_iter().map_while(Result::ok);
            producers.extend(values.map(name_and_version));
        }
    }
    producers
}

fn as_producers_section(payload: Payload<'_>) -> Option<ProducersSectionReader<'_>> {
    let Payload::CustomSection(section) = payload else {
        return None;
    };
    match section.as_known() {
        KnownCustom::Producers(fields) => Some(fields),
        _ => None,
    }
}

/// Leaves out the commit or the repository that may follow a version in parentheses.
fn name_and_version(producer: ProducersFieldValue) -> String {
    let version = match producer.version.split_once(" (") {
        Some((number, _origin)) => number,
        None => producer.version,
    };
    // A language often has no version.
    format!("{} {version}", producer.name).trim().to_owned()
}
