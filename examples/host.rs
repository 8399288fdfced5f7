//! Profiles a wasm-bindgen library from a Rust host, and holds one call to a budget: `cargo run --example host`.

use memprofile::wasmtime::{Engine, Linker, Module, Result, Store, ensure, format_err};
use memprofile::{Options, Profiler};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/rust/bindgen.wasm");

fn main() -> Result<()> {
    let profiler = Profiler::from_file(GUEST, &Options::default())?;
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    linker.func_wrap("wbg", "__wbindgen_init_externref_table", || {})?;
    profiler.add_to_linker(&mut linker)?;

    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &Module::new(&engine, profiler.wasm())?)?;
    let memory = instance
        .get_memory(&mut store, "memory")
        .ok_or_else(|| format_err!("the guest exports no memory"))?;
    let malloc = instance.get_typed_func::<(u32, u32), u32>(&mut store, "__wbindgen_malloc")?;
    let twice = instance.get_typed_func::<(u32, u32), (u32, u32)>(&mut store, "twice")?;

    let input = malloc.call(&mut store, (5, 1))?;
    memory.write(&mut store, input as usize, b"hello")?;
    let (result, profile) =
        profiler.measure(&mut store, instance, |store| twice.call(store, (input, 5)))?;
    let (output, length) = result?;

    println!(
        "{}\n\n{profile}",
        String::from_utf8_lossy(&memory.data(&store)[output as usize..][..length as usize])
    );
    ensure!(
        profile.total().bytes <= 10,
        "twice should allocate its result and nothing else"
    );
    Ok(())
}
