//! Gives a core module other code.

use wasm_encoder::{Encode, SectionId};

use super::section::{HEADER_BYTES, sections};

pub struct WithCode {
    pub bytes: Vec<u8>,
    /// Where each function's body lies in `bytes`.
    pub body_starts: Vec<usize>,
}

/// Copies a module with one of `bodies` for each function. Its DWARF would not fit, and is left out.
pub fn replace_code(module: &[u8], bodies: &[&[u8]]) -> WithCode {
    let mut copy = WithCode {
        bytes: module[..HEADER_BYTES].to_vec(),
        body_starts: Vec::with_capacity(bodies.len()),
    };
    for section in sections(module) {
        if section.has_id(SectionId::Code) {
            copy.write_code(bodies);
        } else if !section.is_dwarf(module) {
            copy.bytes.extend(&module[section.whole()]);
        }
    }
    copy
}

impl WithCode {
    fn write_code(&mut self, bodies: &[&[u8]]) {
        let with_length = |body: &&[u8]| encoded_length(body.len()) + body.len();
        let length = encoded_length(bodies.len()) + bodies.iter().map(with_length).sum::<usize>();
        self.bytes.reserve(length);
        self.bytes.push(SectionId::Code.into());
        length.encode(&mut self.bytes);
        bodies.len().encode(&mut self.bytes);
        for body in bodies {
            body.len().encode(&mut self.bytes);
            self.body_starts.push(self.bytes.len());
            self.bytes.extend_from_slice(body);
        }
    }
}

/// How many bytes a number takes in LEB128.
fn encoded_length(number: usize) -> usize {
    number.max(1).ilog2() as usize / 7 + 1
}
