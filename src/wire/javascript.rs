//! The constants of the formats, written out for the hosts that are in JavaScript.

use super::{channel, event, log_memory, recording, threads};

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
        Constant::text("ALL_CALLERS_SECTION", log_memory::ALL_CALLERS_SECTION),
        Constant::text("ENTRIES_EXPORT", log_memory::ENTRIES_EXPORT),
        Constant::text("ENTRY_FUNCTION", log_memory::ENTRY_FUNCTION),
        Constant::text("HEAP_EXPORT", log_memory::HEAP_EXPORT),
        Constant::text("COLLECTED_EXPORT", log_memory::COLLECTED_EXPORT),
        Constant::number("CURSOR", log_memory::CURSOR),
        Constant::number("OFFERS_HEAP", log_memory::OFFERS_HEAP),
        Constant::number("MOST_OFFERS_AT_MARKS", log_memory::MOST_OFFERS_AT_MARKS),
        Constant::number("HOST_BYTES", log_memory::HOST_BYTES),
        Constant::number("LOG_START", log_memory::LOG_START),
        Constant::number("LOG_FULL", log_memory::LOG_FULL),
        Constant::number("CALLER_MODE", log_memory::CALLER_MODE),
        Constant::number("ASKING_TOP", log_memory::ASKING_TOP),
        Constant::number("COPIES_START", log_memory::COPIES_START),
        Constant::number("STACK_START", log_memory::STACK_START),
        Constant::number("SKIPS_START", log_memory::SKIPS_START),
        Constant::number("SKIP_WORDS", log_memory::SKIP_WORDS),
        Constant::number("ASK_FOR_CALLER", log_memory::ASK_FOR_CALLER),
        Constant::number("PASS_THROUGH", log_memory::PASS_THROUGH),
        Constant::number("TAG_BITS", event::TAG_BITS),
        Constant::number("FRAME_TAG", event::FRAME),
        Constant::number("NOTICE_TAG", event::NOTICE),
        Constant::number("LONGEST_NAME", event::LONGEST_NAME),
        Constant::number("MARK_NOTICE", event::MARK),
        Constant::number("CALLER_NOTICE", event::CALLER),
        Constant::number("CLASS_NOTICE", event::CLASS),
        Constant::number("OBJECT_NOTICE", event::OBJECT),
        Constant::number("FINALIZER_NOTICE", event::FINALIZER),
        Constant::number("MEASURED_NOTICE", event::MEASURED),
        Constant::number("HANDED_OVER_NOTICE", event::HANDED_OVER),
        Constant::number("FIRST_CALLER_SITE", event::FIRST_CALLER_SITE.0),
        Constant::number("FIRST_ENTRY_SITE", event::FIRST_ENTRY_SITE.0),
        Constant::number("UNKNOWN_CALLER_SITE", event::UNKNOWN_CALLER_SITE.0),
        Constant::number("NO_CALLER_SITE", event::NO_CALLER_SITE.0),
        Constant::number("RESTART_SITE", event::RESTART_SITE.0),
        Constant::number("FORMAT_VERSION", recording::FORMAT_VERSION),
        Constant::record_kind("START_RECORD", recording::START),
        Constant::record_kind("INSTANCE_RECORD", recording::INSTANCE),
        Constant::record_kind("EVENTS_RECORD", recording::EVENTS),
        Constant::record_kind("DONE_RECORD", recording::DONE),
        Constant::record_kind("SCRIPT_RECORD", recording::SCRIPT),
        Constant::record_kind("HEAP_RECORD", channel::HEAP),
        Constant::size("HEAD_KIND", recording::HEAD_KIND),
        Constant::size("HEAD_NUMBER", recording::HEAD_NUMBER),
        Constant::size("HEAD_LENGTH", recording::HEAD_LENGTH),
        Constant::size("HEAD_BYTES", recording::HEAD_BYTES),
        Constant::size("MODULE_ID_BYTES", recording::MODULE_ID_BYTES),
        Constant::text("DOOR", channel::DOOR),
        Constant::text("TICKETS", channel::TICKETS),
        Constant::text("UP_SUFFIX", channel::UP_SUFFIX),
        Constant::text("DOWN_SUFFIX", channel::DOWN_SUFFIX),
        Constant::text("PIPES_FOLDER", channel::PIPES_FOLDER),
        Constant::text("OPTIONS_END", channel::OPTIONS_END),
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
        Constant::number("START_MEASURING", channel::START_MEASURING),
        Constant::number("FINISH_MEASURING", channel::FINISH_MEASURING),
        Constant::number("ANSWERED", channel::ANSWERED),
        Constant::number("ASK_AGAIN", channel::ASK_AGAIN),
        Constant::text("TICKETS_IMPORT", threads::TICKETS_IMPORT),
        Constant::number("NEXT_TICKET", threads::NEXT_TICKET),
        Constant::number("TICKETS_HOST_BYTES", threads::TICKETS_HOST_BYTES),
        Constant::number("EVENT_LENGTH", threads::EVENT_LENGTH),
        Constant::number("EVENT_TICKET", threads::EVENT_TICKET),
        Constant::number("EVENT_HEAD_BYTES", threads::EVENT_HEAD_BYTES),
        Constant::number("DISORDER_NOTICE", event::DISORDER),
        Constant::number(
            "TICKETS_NOT_PASSED",
            threads::Disorder::TicketsNotPassed as u32,
        ),
        Constant::record_kind("THREAD_RECORD", recording::THREAD),
        Constant::record_kind("PROGRESS_RECORD", recording::PROGRESS),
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
