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

// Addresses in the log memory.
export const CURSOR: number;
export const HOST_BYTES: number;
export const LOG_START: number;
export const LOG_FULL: number;

// A recording's version, and its kinds of record as little-endian words.
export const FORMAT_VERSION: number;
export const START_RECORD: number;
export const INSTANCE_RECORD: number;
export const EVENTS_RECORD: number;
export const DONE_RECORD: number;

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
