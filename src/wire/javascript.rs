//! The constants of the formats, written out for the hosts that are in JavaScript.

use super::{channel, log_memory, recording};

/// A CommonJS module that declares each constant on a line of its own, and exports them all.
pub fn script() -> String {
    let constants = constants();
    let mut script = String::from("// The names and numbers of memprofile's formats.\n");
    for Constant { name, literal } in &constants {
        script += &format!("const {name} = {literal};\n");
    }
    let names: Vec<&str> = constants.iter().map(|constant| constant.name).collect();
    script += &format!("module.exports = {{ {} }};\n", names.join(", "));
    script
}

fn constants() -> Vec<Constant> {
    vec![
        Constant::text("HOOK_MODULE", log_memory::HOOK_MODULE),
        Constant::text("HOOK_NAME", log_memory::HOOK_NAME),
        Constant::text("REENTERED_NAME", log_memory::REENTERED_NAME),
        Constant::text("MEMORY_EXPORT", log_memory::MEMORY_EXPORT),
        Constant::text("START_EXPORT", log_memory::START_EXPORT),
        Constant::text("UNWOUND_EXPORT", log_memory::UNWOUND_EXPORT),
        Constant::text("RECORDING_SECTION", log_memory::RECORDING_SECTION),
        Constant::number("CURSOR", log_memory::CURSOR),
        Constant::number("HOST_BYTES", log_memory::HOST_BYTES),
        Constant::number("LOG_START", log_memory::LOG_START),
        Constant::number("LOG_FULL", log_memory::LOG_FULL),
        Constant::number("FORMAT_VERSION", recording::FORMAT_VERSION),
        Constant::record_kind("START_RECORD", recording::START),
        Constant::record_kind("INSTANCE_RECORD", recording::INSTANCE),
        Constant::record_kind("EVENTS_RECORD", recording::EVENTS),
        Constant::record_kind("DONE_RECORD", recording::DONE),
        Constant::size("HEAD_KIND", recording::HEAD_KIND),
        Constant::size("HEAD_NUMBER", recording::HEAD_NUMBER),
        Constant::size("HEAD_LENGTH", recording::HEAD_LENGTH),
        Constant::size("HEAD_BYTES", recording::HEAD_BYTES),
        Constant::size("MODULE_ID_BYTES", recording::MODULE_ID_BYTES),
        Constant::text("DOOR", channel::DOOR),
        Constant::text("TICKETS", channel::TICKETS),
        Constant::text("UP_SUFFIX", channel::UP_SUFFIX),
        Constant::text("DOWN_SUFFIX", channel::DOWN_SUFFIX),
        Constant::text("UNTOUCHED_SECTION", channel::UNTOUCHED_SECTION),
        Constant::number("KNOCK", channel::KNOCK.into()),
        Constant::number("COMPLAINT", channel::COMPLAINT.into()),
        Constant::number("HELPERS_KNOCK", channel::HELPERS_KNOCK.into()),
        Constant::number("NO_TICKET", channel::NO_TICKET),
        Constant::number("HELLO", channel::HELLO),
        Constant::number("OLD_NODE", channel::OLD_NODE),
        Constant::number("QUESTION", channel::QUESTION),
        Constant::number("REJECTED", channel::REJECTED),
        Constant::number("UNTOUCHED_INSTANCE", channel::UNTOUCHED_INSTANCE),
        Constant::number("PIECE", channel::PIECE),
    ]
}

struct Constant {
    name: &'static str,
    /// The value as JavaScript source.
    literal: String,
}

impl Constant {
    fn text(name: &'static str, value: &str) -> Self {
        let literal = serde_json::Value::from(value).to_string();
        Self { name, literal }
    }

    fn number(name: &'static str, value: u32) -> Self {
        let literal = value.to_string();
        Self { name, literal }
    }

    fn size(name: &'static str, bytes: usize) -> Self {
        let literal = bytes.to_string();
        Self { name, literal }
    }

    /// A kind becomes the little-endian word that its four letters make.
    fn record_kind(name: &'static str, kind: &[u8; 4]) -> Self {
        Self::number(name, u32::from_le_bytes(*kind))
    }
}
