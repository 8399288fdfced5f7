// The types of wire.cjs, which src/wire/javascript.rs writes. The Rust constants beside that file
// hold the values, and say what they mean.

// Names in a rewritten module.
export const HOOK_MODULE: string;
export const HOOK_NAME: string;
export const REENTERED_NAME: string;
export const MEMORY_EXPORT: string;
export const START_EXPORT: string;
export const UNWOUND_EXPORT: string;
export const RECORDING_SECTION: string;
export const ALL_CALLERS_SECTION: string;
export const ENTRIES_EXPORT: string;
export const ENTRY_FUNCTION: string;
export const HEAP_EXPORT: string;
export const COLLECTED_EXPORT: string;

// Addresses in the log memory.
export const CURSOR: number;
export const OFFERS_HEAP: number;
export const MOST_OFFERS_AT_MARKS: number;
export const HOST_BYTES: number;
export const LOG_START: number;
export const LOG_FULL: number;
export const CALLER_MODE: number;
export const ASKING_TOP: number;
export const COPIES_START: number;
export const STACK_START: number;
export const SKIPS_START: number;
export const SKIP_WORDS: number;

// The values of the word at CALLER_MODE.
export const ASK_FOR_CALLER: number;
export const PASS_THROUGH: number;

// The parts of events.
export const TAG_BITS: number;
export const FRAME_TAG: number;
export const NOTICE_TAG: number;
export const LONGEST_NAME: number;
export const MARK_NOTICE: number;
export const CALLER_NOTICE: number;
export const CLASS_NOTICE: number;
export const OBJECT_NOTICE: number;
export const FINALIZER_NOTICE: number;
export const MEASURED_NOTICE: number;
export const HANDED_OVER_NOTICE: number;
export const FIRST_CALLER_SITE: number;
export const FIRST_ENTRY_SITE: number;
export const UNKNOWN_CALLER_SITE: number;
export const NO_CALLER_SITE: number;
export const RESTART_SITE: number;

// A recording's version, and its kinds of record as little-endian words.
export const FORMAT_VERSION: number;
export const START_RECORD: number;
export const INSTANCE_RECORD: number;
export const EVENTS_RECORD: number;
export const DONE_RECORD: number;
export const SCRIPT_RECORD: number;
export const HEAP_RECORD: number;

// Offsets and sizes in a record, in bytes.
export const HEAD_KIND: number;
export const HEAD_NUMBER: number;
export const HEAD_LENGTH: number;
export const HEAD_BYTES: number;
export const MODULE_ID_BYTES: number;

// The names, the bytes and the kinds of message of the channel to memprofile.
export const DOOR: string;
export const TICKETS: string;
export const UP_SUFFIX: string;
export const DOWN_SUFFIX: string;
export const PIPES_FOLDER: string;
export const OPTIONS_END: string;
export const UNTOUCHED_SECTION: string;
export const KNOCK: number;
export const COMPLAINT: number;
export const HELPERS_KNOCK: number;
export const NO_TICKET: number;
export const HELLO: number;
export const OLD_NODE: number;
export const QUESTION: number;
export const REJECTED: number;
export const UNTOUCHED_INSTANCE: number;
export const PIECE: number;
export const START_MEASURING: number;
export const FINISH_MEASURING: number;
export const ANSWERED: number;
export const ASK_AGAIN: number;

// Threads that share a memory.
export const TICKETS_IMPORT: string;
export const NEXT_TICKET: number;
export const TICKETS_HOST_BYTES: number;
export const EVENT_LENGTH: number;
export const EVENT_TICKET: number;
export const EVENT_HEAD_BYTES: number;
export const DISORDER_NOTICE: number;
export const TICKETS_NOT_PASSED: number;
export const THREAD_RECORD: number;
export const PROGRESS_RECORD: number;
