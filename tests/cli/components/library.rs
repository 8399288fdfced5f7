//! The library, in a host of components with imports of its own.

use memprofile::wasmtime::component::{Instance, Linker, ResourceTable};
use memprofile::wasmtime::{Config, Store, StoreLimits, StoreLimitsBuilder};
use memprofile::{ComponentProfiler, Options, Profile};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::fixtures::fixture;
use crate::support::assert_has;

#[derive(Default)]
struct Host {
    wasi: WasiCtx,
    table: ResourceTable,
    limits: StoreLimits,
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

fn profiler(name: &str) -> ComponentProfiler {
    let path = fixture(&format!("components/{name}.wasm"));
    ComponentProfiler::from_file(path, &Options::default(), &Config::new()).unwrap()
}

/// Gives the import `expand` an answer of 1,000 bytes.
fn start(profiler: &ComponentProfiler) -> (Store<Host>, Instance) {
    let mut linker = Linker::new(profiler.engine());
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
    let expand =
        |_: memprofile::wasmtime::StoreContextMut<Host>, _: (String, u32)| Ok(("x".repeat(1000),));
    let mut texts = linker.instance("example:search/texts@1.0.0").unwrap();
    texts.func_wrap("expand", expand).unwrap();
    let mut store = Store::new(profiler.engine(), Host::default());
    let instance = linker
        .instantiate(&mut store, profiler.component())
        .unwrap();
    (store, instance)
}

fn greet((store, instance): &mut (Store<Host>, Instance), times: u32) -> Option<u32> {
    let greet = instance.get_typed_func::<(&str, u32), (u32,)>(&mut *store, "greet");
    Some(greet.unwrap().call(store, ("ab", times)).ok()?.0)
}

fn bytes_and_live(profile: &Profile) -> (u64, Option<u64>) {
    assert_eq!(profile.warnings(), [] as [&str; 0]);
    (profile.total().bytes, profile.total().live)
}

#[test]
fn a_call_is_measured_with_what_the_hosts_import_has_returned() {
    let profiler = profiler("front");
    let mut guest = start(&profiler);
    greet(&mut guest, 1);
    let (length, measured) = profiler.measure(|| greet(&mut guest, 1)).unwrap();
    assert_eq!(length, Some(1000));
    assert_eq!(bytes_and_live(&measured), (1066, Some(64)));
    assert_eq!(measured.sites()[0].line, Some(20));
    assert_eq!(
        bytes_and_live(&profiler.profile().unwrap()),
        (2132, Some(128))
    );
}

#[test]
fn instances_count_that_begin_or_end_during_a_measurement_on_any_thread() {
    let profiler = profiler("composed");
    let mut earlier = start(&profiler);
    greet(&mut earlier, 5);
    let work = || {
        greet(&mut earlier, 5);
        drop(earlier);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let mut guest = start(&profiler);
                    // Enough to fill each log several times.
                    for _ in 0..10_000 {
                        greet(&mut guest, 5);
                    }
                });
            }
        });
    };
    let ((), measured) = profiler.measure(work).unwrap();
    assert_eq!(
        bytes_and_live(&measured),
        (30_001 * 288, Some(30_001 * 264))
    );
    assert_eq!(profiler.profile().unwrap().total().bytes, 30_002 * 288);
}

#[test]
fn a_trap_loses_nothing() {
    let profiler = profiler("composed");
    let mut guest = start(&profiler);
    greet(&mut guest, 5);
    assert_eq!(greet(&mut guest, 0), None);
    let sites = profiler.profile().unwrap().sites();
    let visits = sites.iter().find(|site| site.line == Some(19)).unwrap();
    assert_eq!(visits.figures.bytes, 128);
}

#[test]
fn an_async_host_measures_a_future() {
    let profiler = profiler("composed");
    let mut linker = Linker::new(profiler.engine());
    wasmtime_wasi::p2::add_to_linker_async(&mut linker).unwrap();
    let mut store = Store::new(profiler.engine(), Host::default());
    let measuring = profiler.measure_async(async {
        let instance = linker
            .instantiate_async(&mut store, profiler.component())
            .await?;
        let greet = instance.get_typed_func::<(&str, u32), (u32,)>(&mut store, "greet")?;
        greet.call_async(&mut store, ("ab", 5)).await
    });
    let (result, measured) = wasmtime_wasi::runtime::in_tokio(measuring).unwrap();
    assert_eq!(result.unwrap(), (10,));
    assert_eq!(bytes_and_live(&measured), (288, Some(264)));
}

#[test]
fn a_limiter_that_keeps_the_log_from_being_emptied_gives_a_trap_and_no_wrong_figure() {
    let calls_within_pages = |pages: usize| {
        let profiler = profiler("front");
        let mut guest = start(&profiler);
        guest.0.data_mut().limits = StoreLimitsBuilder::new().memory_size(pages << 16).build();
        guest.0.limiter(|host| &mut host.limits);
        let calls = (0..10_000).map_while(|_| greet(&mut guest, 1)).count() as u64;
        assert_eq!(
            profiler.profile().unwrap().total().count / 3,
            calls,
            "{pages} pages"
        );
        calls
    };
    assert!(calls_within_pages(135) < 10_000);
    assert_eq!(calls_within_pages(136), 10_000);
}

#[test]
fn a_core_module_is_sent_to_the_other_profiler() {
    let refused = ComponentProfiler::new("(module)", &Options::default(), &Config::new());
    assert_has(&refused.unwrap_err().to_string(), &["pass it to Profiler"]);
}
