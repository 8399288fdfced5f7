//! What a transcript shows of a file that a command wrote.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmparser::{Parser, Payload};

const DATA_TAG: &str = r#"<script id="data" type="application/json">"#;

pub fn describe(name: &str, content: &[u8]) -> String {
    let text = String::from_utf8_lossy(content);
    match name.split_once('.').map_or("", |(_, ending)| ending) {
        "html" => page_data(&text),
        "trace.json" => trace_events(&text),
        "wasm" => module_interface(content),
        // Profiles are seen through the commands that read them, and scripts have their own tests.
        "pb.gz" | "cpu.pb.gz" | "memprofile.js" | "memprofile.classic.js" => String::new(),
        _ => text.into_owned(),
    }
}

/// The data of a page, one key to a line, without its scripts and styles.
fn page_data(page: &str) -> String {
    let (_, rest) = page.split_once(DATA_TAG).unwrap();
    let (json, _) = rest.split_once("</script>").unwrap();
    let data: Value = serde_json::from_str(json).unwrap();
    let mut text = String::new();
    for (key, value) in data.as_object().unwrap() {
        text += &format!("{key}: {value}\n");
    }
    text
}

/// The events of a Chrome trace, one to a line. How many readings a counter has depends on the
/// clock, so only its last is shown.
fn trace_events(json: &str) -> String {
    let mut trace: Value = serde_json::from_str(json).unwrap();
    let events = trace["traceEvents"].take();
    let mut text = format!("{trace}\n");
    let mut last_readings = BTreeMap::new();
    for event in events.as_array().unwrap() {
        if event["ph"] == "C" {
            last_readings.insert(event["name"].as_str().unwrap(), event);
        } else {
            text += &format!("{event}\n");
        }
    }
    for (name, event) in last_readings {
        // The highest of a stretch depends on where the clock ended the stretch before.
        if name == "highest live" {
            text += &format!("a counter named {name}\n");
        } else {
            text += &format!("{event}\n");
        }
    }
    text
}

/// What a host sees of a module: its imports, exports and custom sections.
fn module_interface(module: &[u8]) -> String {
    let mut text = String::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload.unwrap() {
            Payload::ImportSection(section) => {
                for import in section.into_imports().map(Result::unwrap) {
                    text += &format!("import {}.{}\n", import.module, import.name);
                }
            }
            Payload::ExportSection(section) => {
                for export in section.into_iter().map(Result::unwrap) {
                    text += &format!("export {:?} {}\n", export.kind, export.name);
                }
            }
            Payload::CustomSection(section) => text += &format!("section {}\n", section.name()),
            _ => {}
        }
    }
    text
}
