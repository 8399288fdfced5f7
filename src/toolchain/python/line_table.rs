//! The table that gives each instruction of a piece of code its line, which CPython calls `co_linetable`.
//!
//! An entry covers one to eight instructions. Its first byte has its highest bit set, then four bits
//! for its form, and three for the number of instructions less one. No other byte has that bit.

const INSTRUCTION_BYTES: u32 = 2;
const STARTS_ENTRY: u8 = 0x80;

// The forms. Those below these stay on their line.
const SAME_LINE: u8 = 10;
const TWO_LINES_ON: u8 = 12;
/// This form and the next go on with the change of line.
const WITHOUT_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const NO_LINE: u8 = 15;

/// `position` is in bytes. Zero for an instruction that has no line.
pub fn line_at(table: &[u8], first_line: u32, position: u32) -> u32 {
    let mut line = first_line;
    let mut end = 0;
    for entry in table.chunk_by(|_, next| next & STARTS_ENTRY == 0) {
        let form = entry[0] >> 3 & 0xf;
        line = line.wrapping_add_signed(match form {
            SAME_LINE..=TWO_LINES_ON => i32::from(form - SAME_LINE),
            WITHOUT_COLUMNS | LONG => read_signed(&entry[1..]),
            _ => 0,
        });
        end += (u32::from(entry[0] & 7) + 1) * INSTRUCTION_BYTES;
        if position < end {
            return if form == NO_LINE { 0 } else { line };
        }
    }
    0
}

/// Each byte has six bits, lowest first, and a seventh that says that more follow. The lowest bit of
/// all is the sign.
fn read_signed(bytes: &[u8]) -> i32 {
    let mut stored = 0u32;
    for (shift, byte) in (0..u32::BITS).step_by(6).zip(bytes) {
        stored |= u32::from(byte & 0x3f) << shift;
        if byte & 0x40 == 0 {
            break;
        }
    }
    let size = (stored >> 1) as i32;
    if stored & 1 == 0 { size } else { -size }
}
