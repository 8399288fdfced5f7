//! `crypto.getRandomValues`, for which the host makes an array of bytes in the guest's heap.

use rand::RngExt;
use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Result, TypedFunc, WasmParams, WasmResults};

use crate::toolchain::interface::{ImportHost, exported_memory};

/// The export that allocates an object, given its size and the id of its class.
pub const NEW_EXPORT: &str = "__new";
const NEEDS_RUNTIME: &str = "crypto.getRandomValues needs the module's runtime to be exported; \
                             pass --exportRuntime to asc";
const ARRAY_BUFFER_CLASS: u32 = 1;
/// In the runtime's table of classes: a view of a buffer, with unsigned elements of one byte.
const BYTE_ARRAY_FLAGS: u32 = 1 << 0 | 1 << 6;

/// Returns a new `Uint8Array` of random bytes, which follow from the seed of the run.
pub fn random_bytes<T: ImportHost>(mut guest: Caller<T>, length: u32) -> Result<u32> {
    let new: TypedFunc<(u32, u32), u32> = runtime_function(&mut guest, NEW_EXPORT)?;
    let pin: TypedFunc<u32, u32> = runtime_function(&mut guest, "__pin")?;
    let unpin: TypedFunc<u32, ()> = runtime_function(&mut guest, "__unpin")?;
    let class = byte_array_class(&mut guest).context(NEEDS_RUNTIME)?;
    let memory = exported_memory(&mut guest)?;

    let buffer = new.call(&mut guest, (length, ARRAY_BUFFER_CLASS))?;
    let (data, host) = memory.data_and_store_mut(&mut guest);
    let bytes = data
        .get_mut(buffer as usize..)
        .and_then(|rest| rest.get_mut(..length as usize))
        .context("its allocator returned a block outside the memory")?;
    host.process().random.fill(bytes);

    // An array holds its buffer, the address of its first element, and its length in bytes.
    let fields = [buffer, buffer, length].map(u32::to_le_bytes).concat();
    // Allocating the array may start a collection, which must not free the buffer.
    pin.call(&mut guest, buffer)?;
    let array = new.call(&mut guest, (fields.len() as u32, class))?;
    memory.write(&mut guest, array as usize, &fields)?;
    unpin.call(&mut guest, buffer)?;
    Ok(array)
}

fn runtime_function<T, P: WasmParams, R: WasmResults>(
    guest: &mut Caller<T>,
    name: &str,
) -> Result<TypedFunc<P, R>> {
    let function = guest.get_export(name).and_then(Extern::into_func);
    function.context(NEEDS_RUNTIME)?.typed(guest)
}

/// The id of `Uint8Array`, or of `Uint8ClampedArray`, which the collector treats alike. The table of
/// classes is a count, and then a word of flags for each.
fn byte_array_class<T>(guest: &mut Caller<T>) -> Option<u32> {
    let table = guest.get_export("__rtti_base")?.into_global()?;
    let address = table.get(&mut *guest).i32()?.cast_unsigned();
    let memory = exported_memory(guest).ok()?;
    let (words, _) = memory.data(&*guest).get(address as usize..)?.as_chunks();
    let mut words = words.iter().map(|word| u32::from_le_bytes(*word));
    let count = words.next()?;
    let class = words
        .take(count as usize)
        .position(|flags| flags == BYTE_ARRAY_FLAGS)?;
    Some(class as u32)
}
