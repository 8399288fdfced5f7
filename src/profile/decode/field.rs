//! Cuts a stream of protobuf into its outermost fields, without decoding them.

use std::io::{self, Read};

use anyhow::{Result, anyhow, bail};
use prost::encoding;

use super::limits::Limit;

// A field starts with a key: its number, and then three bits for its wire type.
const WIRE_TYPE_MASK: u64 = 0b111;
const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_PREFIXED: u64 = 2;
const FIXED_32: u64 = 5;
const SAMPLE_KEY: u64 = 2 << 3 | LENGTH_PREFIXED;
const RUN_KEY: u64 = 7109 << 3 | LENGTH_PREFIXED;

const LONGEST_VARINT: usize = 10;
/// The bit that is set in every byte of a varint but the last.
const CONTINUES: u8 = 0x80;

#[derive(Clone, Copy, PartialEq)]
pub enum FieldKind {
    Sample,
    Run,
    Other,
}

/// One field of the `Profile` message.
pub struct Field<'a> {
    pub kind: FieldKind,
    /// The whole field, from its key on.
    pub encoded: &'a [u8],
    /// What follows the key and the length.
    pub content: &'a [u8],
}

impl<'a> Field<'a> {
    /// Reads the next field into `buffer`. Its length is checked before room is made for it.
    pub fn read(input: &mut impl Read, buffer: &'a mut Vec<u8>) -> Result<Self> {
        buffer.clear();
        let key = read_varint(input, buffer)?;
        let length = read_content_length(key, input, buffer)?;
        let (kind, limit) = match key {
            SAMPLE_KEY => (FieldKind::Sample, Limit::FieldBytes),
            RUN_KEY => (FieldKind::Run, Limit::RunBytes),
            _ => (FieldKind::Other, Limit::FieldBytes),
        };
        limit.check(length)?;

        let content_start = buffer.len();
        buffer.resize(content_start + length, 0);
        read_exactly(input, &mut buffer[content_start..])?;
        Ok(Self {
            kind,
            encoded: buffer,
            content: &buffer[content_start..],
        })
    }
}

/// Reads the varint that follows the key, if there is one, and says how many bytes are left.
fn read_content_length(key: u64, input: &mut impl Read, buffer: &mut Vec<u8>) -> Result<usize> {
    match key & WIRE_TYPE_MASK {
        VARINT => {
            read_varint(input, buffer)?;
            Ok(0)
        }
        FIXED_64 => Ok(8),
        FIXED_32 => Ok(4),
        LENGTH_PREFIXED => Ok(read_varint(input, buffer)?.try_into().unwrap_or(usize::MAX)),
        _ => bail!("a field has an unknown type"),
    }
}

/// Also appends the varint's bytes to `buffer`.
fn read_varint(input: &mut impl Read, buffer: &mut Vec<u8>) -> Result<u64> {
    let start = buffer.len();
    for _ in 0..LONGEST_VARINT {
        let mut byte = [0];
        read_exactly(input, &mut byte)?;
        buffer.push(byte[0]);
        if byte[0] & CONTINUES == 0 {
            break;
        }
    }
    Ok(encoding::decode_varint(&mut &buffer[start..])?)
}

fn read_exactly(input: &mut impl Read, bytes: &mut [u8]) -> Result<()> {
    input.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow!("it is cut short"),
        _ => error.into(),
    })
}
