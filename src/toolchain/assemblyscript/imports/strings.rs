//! Reads the strings that a guest passes.

use wasmtime::Caller;

use crate::toolchain::interface::exported_memory;

/// Reads a string out of the guest's memory. Empty if there is none at the address.
pub fn string<T>(guest: &mut Caller<T>, address: u32) -> String {
    let Ok(memory) = exported_memory(guest) else {
        return String::new();
    };
    decode(memory.data(&*guest), address).unwrap_or_default()
}

/// A string is UTF-16, with its length in bytes in the word before it.
fn decode(memory: &[u8], address: u32) -> Option<String> {
    let from_length = memory.get(address.checked_sub(4)? as usize..)?;
    let (length, rest) = from_length.split_first_chunk()?;
    let length = u32::from_le_bytes(*length) as usize;
    let (text, _) = encoding_rs::UTF_16LE.decode_without_bom_handling(rest.get(..length)?);
    Some(text.into_owned())
}
