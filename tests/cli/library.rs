//! The library, in a wasmtime host with imports of its own.

use memprofile::wasmtime::{
    Caller, Config, Engine, Instance, Linker, MemoryType, Module, SharedMemory, Store, bail,
};
use memprofile::{Options, Profiler};

use crate::exec::{GUEST, IMPORT};
use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has};
use crate::threads::SHARING_MODULE;

/// What the guest's import does.
type Reaction =
    Option<Box<dyn FnMut(&mut Caller<Host>) -> memprofile::wasmtime::Result<()> + Send>>;

#[derive(Default)]
struct Host(Reaction);

fn start(profiler: &Profiler) -> (Store<Host>, Instance) {
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    let react = |mut caller: Caller<Host>| {
        caller
            .data_mut()
            .0
            .take()
            .map_or(Ok(()), |mut reaction| reaction(&mut caller))
    };
    linker.func_wrap("env", "host", react).unwrap();
    profiler.add_to_linker(&mut linker).unwrap();
    let mut store = Store::new(&engine, Host::default());
    let instance = linker
        .instantiate(&mut store, &Module::new(&engine, profiler.wasm()).unwrap())
        .unwrap();
    (store, instance)
}

fn profiler() -> Profiler {
    Profiler::new(
        format!("(module {IMPORT} {ALLOCATOR} {GUEST})"),
        &Options::default(),
    )
    .unwrap()
}

#[test]
fn stacks_stay_right_through_callbacks_and_traps() {
    let (profiler, scratch) = (profiler(), Scratch::new());
    let (mut store, instance) = start(&profiler);
    let work = instance
        .get_typed_func::<u32, ()>(&mut store, "work")
        .unwrap();
    let [calls_host, traps] = ["calls_host", "traps"]
        .map(|name| instance.get_typed_func::<(), ()>(&mut store, name).unwrap());
    traps.call(&mut store, ()).unwrap_err();
    work.call(&mut store, 6000).unwrap();
    store.data_mut().0 = Some(Box::new(|_| bail!("the host fails")));
    calls_host.call(&mut store, ()).unwrap_err();
    let inside = profiler.clone();
    store.data_mut().0 = Some(Box::new(move |caller| {
        work.call(&mut *caller, 700)?;
        assert_eq!(inside.profile(caller, instance)?.total().bytes, 7220);
        Ok(())
    }));
    calls_host.call(&mut store, ()).unwrap();

    profiler
        .profile(&mut store, instance)
        .unwrap()
        .save(scratch.path("p.pb.gz"))
        .unwrap();
    let expected = [
        ("traps;work", 0),
        ("traps;fails", 500),
        ("work", 6000),
        ("calls_host;work", 20),
        ("calls_host;asks;work", 700),
        ("calls_host;asks", 20),
    ];
    scratch.stacks("p.pb.gz").assert_bytes(&expected);
}

#[test]
fn a_measurement_starts_from_zero_and_can_hold_another() {
    let guest = format!(
        r#"(module {ALLOCATOR} (export "malloc" (func $malloc)) (export "free" (func $free)))"#
    );
    let profiler = Profiler::new(guest, &Options::default()).unwrap();
    let (mut store, instance) = start(&profiler);
    let malloc = instance
        .get_typed_func::<u32, u32>(&mut store, "malloc")
        .unwrap();
    let free = instance
        .get_typed_func::<u32, ()>(&mut store, "free")
        .unwrap();
    let old = malloc.call(&mut store, 5000).unwrap();
    let work = |store: &mut Store<Host>| {
        free.call(&mut *store, old).unwrap();
        let block = malloc.call(&mut *store, 300).unwrap();
        let inner = profiler
            .measure(store, instance, |store| malloc.call(store, 20).unwrap())
            .unwrap()
            .1;
        free.call(store, block).unwrap();
        inner
    };
    let (inner, outer) = profiler.measure(&mut store, instance, work).unwrap();
    let whole = profiler.profile(&mut store, instance).unwrap();
    let figures = [&inner, &outer, &whole].map(|profile| {
        (
            profile.total().bytes,
            profile.total().live,
            profile.total().peak,
        )
    });
    assert_eq!(
        figures,
        [
            (20, Some(20), Some(20)),
            (320, Some(20), Some(320)),
            (5320, Some(20), Some(5000))
        ]
    );
    assert_eq!(outer.warnings(), [""; 0]);
    assert_has(
        &outer.to_string(),
        &["Total: 320 B", "Total allocations: 2"],
    );
}

#[test]
fn instances_and_profilers_stay_apart() {
    let (profiler, other) = (profiler(), profiler());
    let ((mut first_store, first), (mut second_store, second)) =
        (start(&profiler), start(&profiler));
    first
        .get_typed_func::<u32, ()>(&mut first_store, "work")
        .unwrap()
        .call(&mut first_store, 8)
        .unwrap();
    assert_eq!(
        profiler
            .profile(&mut second_store, second)
            .unwrap()
            .total()
            .count,
        0
    );
    assert_has(
        &other
            .profile(&mut first_store, first)
            .unwrap_err()
            .to_string(),
        &["not being recorded"],
    );
    assert_eq!(
        profiler
            .profile(&mut first_store, first)
            .unwrap()
            .total()
            .bytes,
        8
    );
    profiler.release(&mut first_store, first);
    profiler.profile(&mut first_store, first).unwrap_err();
}

#[test]
fn a_compiled_guest_has_the_lines_that_the_command_gives() {
    let profiler =
        Profiler::from_file(fixture("native/c-phases.wasm"), &Options::default()).unwrap();
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
    profiler.add_to_linker(&mut linker).unwrap();
    let mut store = Store::new(
        &engine,
        wasmtime_wasi::WasiCtx::builder().arg("guest").build_p1(),
    );
    let instance = linker
        .instantiate(&mut store, &Module::new(&engine, profiler.wasm()).unwrap())
        .unwrap();
    instance
        .get_typed_func::<(), ()>(&mut store, "_start")
        .unwrap()
        .call(&mut store, ())
        .unwrap();
    let (profile, scratch) = (
        profiler.profile(&mut store, instance).unwrap(),
        Scratch::new(),
    );
    let site = &profile.sites()[0];
    assert_eq!(
        (&*site.function, site.line, site.figures.bytes),
        ("new_row", Some(16), 1_200_000)
    );
    profile.save(scratch.path("p.pb.gz")).unwrap();
    assert_eq!(
        scratch.stacks("p.pb.gz --phase parse").summary["sites"],
        scratch
            .stacks("@native/c-phases.wasm --phase parse")
            .summary["sites"]
    );
}

#[test]
fn what_cannot_be_profiled_is_an_error_with_the_cause() {
    let cause = |name: &str| {
        Profiler::from_file(fixture(name), &Options::default())
            .unwrap_err()
            .to_string()
    };
    assert_has(
        &cause("rust/exact-component.wasm"),
        &["exact-component.wasm", "component"],
    );
    assert_has(
        &cause("README.md"),
        &["README.md", "not a WebAssembly module"],
    );
}

#[test]
fn a_shared_memory_is_exact_until_a_second_instance_has_it() {
    let engine = Engine::new(Config::new().shared_memory(true)).unwrap();
    let profiler = Profiler::new(SHARING_MODULE, &Options::default()).unwrap();
    let module = Module::new(&engine, profiler.wasm()).unwrap();
    let new_memory = || SharedMemory::new(&engine, MemoryType::shared(16, 32)).unwrap();
    let warnings_with = |memory: &SharedMemory| {
        let mut store = Store::new(&engine, ());
        let mut linker = Linker::new(&engine);
        linker
            .define(&store, "env", "memory", memory.clone())
            .unwrap();
        profiler.add_to_linker(&mut linker).unwrap();
        let instance = linker.instantiate(&mut store, &module).unwrap();
        let malloc = instance.get_typed_func::<u32, u32>(&mut store, "malloc");
        malloc.unwrap().call(&mut store, 9).unwrap();
        let profile = profiler.profile(&mut store, instance).unwrap();
        assert_eq!(profile.total().bytes, 9);
        profile.warnings().join("")
    };
    let first = new_memory();
    assert_eq!(warnings_with(&first), "");
    assert_eq!(warnings_with(&new_memory()), "");
    assert_has(&warnings_with(&first), &["another instance shares"]);
}
