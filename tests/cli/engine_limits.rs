//! Modules that are at an engine's limits.
//!
//! Each is valid. It is either profiled, or refused with the limit that memprofile's additions cross.

use std::fs;

use wasm_encoder::{ConstExpr, DataSection, RawSection};
use wasmparser::{DataKind, Operator, Parser, Payload};

use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has};

const START: &str = r#"(func (export "_start") (drop (call $malloc (i32.const 24))))"#;

/// Calls `_start`, with a function for any import from `env`.
const NODE_PROGRAM: &str = r#"
  const module_ = new WebAssembly.Module(require("node:fs").readFileSync("guest.wasm"));
  const env = new Proxy({}, { get: () => () => {} });
  new WebAssembly.Instance(module_, { env }).exports._start();
  console.log("done");"#;

/// A folder with `guest.wasm`, which has an allocator between `imports` and `rest`, and `app.cjs`.
fn with_guest(imports: &str, rest: &str) -> Scratch {
    let scratch = Scratch::new();
    let text = format!("(module {imports} {ALLOCATOR} {rest})");
    scratch.write("guest.wasm", wat::parse_str(text).unwrap());
    scratch.write("app.cjs", NODE_PROGRAM);
    scratch
}

/// The text that `item` gives for each number below `count`.
fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[track_caller]
fn assert_blames_additions(message: &str, crossing: &str) {
    assert_has(message, &["memprofile's additions take", crossing]);
    assert!(!message.contains("not valid"), "{message}");
}

/// Expects `run` and `instrument` to refuse the guest.
#[track_caller]
fn assert_refused(scratch: &Scratch, crossing: &str) {
    for command in ["guest.wasm", "instrument guest.wasm -o out.wasm"] {
        assert_blames_additions(&scratch.ends_with(2, command).stderr, crossing);
    }
}

#[track_caller]
fn assert_profiled(scratch: &Scratch) {
    assert_eq!(scratch.stacks("guest.wasm").total("alloc_space"), 24);
}

#[track_caller]
fn assert_profiled_under_node(scratch: &Scratch) {
    assert_eq!(scratch.run("exec -- node app.cjs").stdout, "done\n");
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 24);
}

/// Expects the program to run to its end under `exec`, and returns what memprofile says.
#[track_caller]
fn run_untouched_under_node(scratch: &Scratch) -> String {
    let output = scratch.run("exec -- node app.cjs");
    assert_eq!(output.stdout, "done\n");
    assert_has(&output.stderr, &["guest.wasm runs untouched"]);
    output.stderr
}

/// The Go fixture with 100,000 data segments, as the linker writes for a program of about 20 MB.
/// The count is reached by splitting single bytes off the segments.
fn go_with_most_data_segments() -> Vec<u8> {
    let bytes = fs::read(fixture("native/go-exact.wasm")).unwrap();
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(&bytes).map(Result::unwrap) {
        if let Payload::DataSection(segments) = payload {
            module.section(&split_segments(segments, 100_000));
        } else if let Some((id, range)) = payload.as_section() {
            let data = &bytes[range];
            module.section(&RawSection { id, data });
        }
    }
    module.finish()
}

fn split_segments(segments: wasmparser::DataSectionReader, wanted: u32) -> DataSection {
    let mut missing = wanted - segments.count();
    let mut section = DataSection::new();
    for (index, segment) in segments.into_iter().map(Result::unwrap).enumerate() {
        let DataKind::Active { offset_expr, .. } = segment.kind else {
            panic!("Go writes only active segments");
        };
        let Ok(Operator::I32Const { mut value }) = offset_expr.get_operators_reader().read() else {
            panic!("Go writes only constant addresses");
        };
        let mut data = segment.data;
        // The first two keep the gap that the linker left between them.
        while index >= 2 && missing > 0 && data.len() > 1 {
            section.active(0, &ConstExpr::i32_const(value), [data[0]]);
            data = &data[1..];
            value += 1;
            missing -= 1;
        }
        section.active(0, &ConstExpr::i32_const(value), data.iter().copied());
    }
    assert_eq!(section.len(), wanted);
    section
}

#[test]
fn a_go_program_with_the_most_data_segments_has_the_stacks_of_one_with_fewer() {
    let scratch = Scratch::new();
    scratch.write("guest.wasm", go_with_most_data_segments());
    let [most, fewer] = ["guest.wasm", "@native/go-exact.wasm"].map(|module| {
        let focus = "--focus 'main.(objects|rounded|helper|worker)'";
        let stacks = scratch.stacks(&format!("{module} {focus}"));
        stacks.folded("alloc_space")
    });
    assert!(fewer.len() >= 4, "{fewer:?}");
    assert_eq!(most, fewer);
    scratch.run("instrument guest.wasm -o out.wasm");
}

#[test]
fn limits_that_the_rewriting_adds_nothing_to_can_be_reached() {
    let items = [
        r#"(data "")"#.repeat(100_000),
        "(elem func)".repeat(100_000),
        "(table 0 funcref)".repeat(100),
    ];
    assert_profiled(&with_guest("", &format!("{} {START}", items.concat())));
}

#[test]
fn a_function_may_have_the_most_parameters_results_and_unused_locals() {
    let thousand = "i32 ".repeat(1000);
    let zeros = "(i32.const 0)".repeat(1000);
    let functions = format!(
        r#"(func $wide (export "wide") (param {thousand}) (result {thousand}) (local {locals})
             (drop (call $malloc (i32.const 24))) {zeros})
           (func (export "_start") (call $wide {zeros}) (return))"#,
        locals = thousand.repeat(49),
    );
    assert_profiled(&with_guest("", &functions));
}

#[test]
fn an_allocation_may_lie_deep_in_blocks_behind_the_longest_branch_table() {
    let start = format!(
        r#"(func (export "_start") {blocks} (block (br_table {cases} 0 (i32.const 0)))
             (drop (call $malloc (i32.const 24))) {ends})"#,
        blocks = "block ".repeat(20_000),
        cases = "0 ".repeat(65_519),
        ends = "end ".repeat(20_000),
    );
    assert_profiled(&with_guest("", &start));
}

fn with_most_locals() -> Scratch {
    let start = format!(
        r#"(func $crowded (export "_start") (local {locals}) {uses}
             (drop (call $malloc (i32.const 20))) (drop (call $malloc (i32.const 4))))"#,
        locals = "i32 ".repeat(50_000),
        uses = numbered(50_000, |local| format!("(drop (local.get {local}))")),
    );
    with_guest("", &start)
}

#[test]
fn a_function_that_uses_the_most_locals_is_named() {
    let crossing = "the function crowded past the limit of 50,000 locals";
    assert_refused(&with_most_locals(), crossing);
}

#[test]
fn a_function_of_the_largest_size_is_named() {
    // Each piece of padding has 19 bytes, each call 5, and the locals and the end have 2.
    let padding = "(drop (v128.const i64x2 0 0))".repeat(402_856);
    let calls = "(drop (call $malloc (i32.const 1)))".repeat(11);
    let start = format!(r#"(func $long (export "_start") {padding} {calls})"#);
    let crossing = "the function long past the limit of 7,654,321 bytes";
    assert_refused(&with_guest("", &start), crossing);
}

#[test]
fn an_element_segment_for_a_wrapped_export_may_be_one_too_many() {
    let rest = format!(
        r#"{} (func $start (export "_start") (drop (ref.func $start))
             (drop (call $malloc (i32.const 24))))"#,
        "(elem func)".repeat(100_000)
    );
    assert_refused(&with_guest("", &rest), "100,000 element segments");
}

#[test]
fn a_guarded_tail_call_with_the_most_parameters_is_refused() {
    let scratch = Scratch::new();
    let module = format!(
        r#"(module (memory 1) (table 1 funcref) (type $wide (func (param {parameters})))
             (func $malloc (param i32) (result i32) (i32.const 8))
             (func $free (export "free") (param i32) (block (try_table (catch_all 0)
               (return_call_indirect (type $wide) {zeros}))))
             {START})"#,
        parameters = "i32 ".repeat(1000),
        zeros = "(i32.const 0)".repeat(1001),
    );
    scratch.write("guest.wasm", wat::parse_str(module).unwrap());
    assert_refused(&scratch, "1,000 results");
}

fn with_memories(count: usize) -> Scratch {
    with_guest("", &format!("{} {START}", "(memory 0)".repeat(count - 1)))
}

#[test]
fn the_logs_memory_counts_towards_the_limit() {
    assert_profiled(&with_memories(99));
    assert_refused(&with_memories(100), "100 memories");
}

/// The effective type size counts 1 for the module and for the memory, and for each function 2 and
/// its parameters. Here it comes to 999,999.
fn with_largest_type_size() -> Scratch {
    let rest = format!(
        r#"(func $wide (param {wide})) {exports} (func (export "rest") (param {rest})) {START}"#,
        wide = "i32 ".repeat(998),
        exports = numbered(999, |name| format!(r#"(export "{name}" (func $wide))"#)),
        rest = "i32 ".repeat(993),
    );
    with_guest("", &rest)
}

#[test]
fn the_effective_type_size_is_a_limit_only_under_wasmtime() {
    let scratch = with_largest_type_size();
    let refusal = scratch.ends_with(2, "guest.wasm").stderr;
    assert_blames_additions(&refusal, "effective type size");
    scratch.run("instrument guest.wasm -o out.wasm");
}

#[test]
fn the_table_for_javascripts_stacks_crosses_no_limit_of_its_engine() {
    let scratch = with_guest("", &format!("{} {START}", "(table 0 funcref)".repeat(100)));
    assert_profiled(&scratch);
    scratch.run("instrument guest.wasm -o out.wasm");
}

#[test]
fn a_module_past_a_limit_that_node_lacks_is_not_called_invalid() {
    let parts = ["memprofile cannot read a module this large", "memories"];
    with_memories(101).refuses("instrument guest.wasm -o out.wasm", &parts);
}

#[test]
fn a_component_that_is_invalid_around_its_module_is_not_put_down_to_memprofile() {
    let scratch = Scratch::new();
    let component =
        format!("(component (core module {ALLOCATOR} {START}) (core instance (instantiate 5)))");
    scratch.write("guest.wat", component);
    scratch.refuses("guest.wat", &["the module is not valid"]);
}

#[test]
fn a_limit_of_the_component_around_the_module_is_put_down_to_memprofile() {
    // The module's effective type size is 499,999, and the component's is 1 more than twice that.
    let component = format!(
        r#"(component
             (core module $app {ALLOCATOR} {START}
               (func $wide (param {wide})) {exports} (func (export "rest") (param {rest})))
             (export "a" (core module $app)) (export "b" (core module $app)))"#,
        wide = "i32 ".repeat(998),
        exports = numbered(499, |name| format!(r#"(export "{name}" (func $wide))"#)),
        rest = "i32 ".repeat(993),
    );
    let scratch = Scratch::new();
    scratch.write("guest.wat", component);
    scratch.refuses("guest.wat", &["the fault is memprofile's"]);
}

#[test]
#[ignore = "needs node"]
fn node_is_a_way_out_where_the_error_says_so() {
    assert_profiled_under_node(&with_memories(100));
    assert_profiled_under_node(&with_largest_type_size());
}

#[test]
#[ignore = "needs node"]
fn under_node_a_program_goes_on_with_a_module_that_has_no_room() {
    let message = run_untouched_under_node(&with_most_locals());
    assert_blames_additions(&message, "50,000 locals");

    let imports = r#"(import "env" "f" (func))"#.repeat(100_000);
    let message = run_untouched_under_node(&with_guest(&imports, START));
    assert_blames_additions(&message, "100,000 imports");

    // The memory and `_start` are exported too.
    let exports = numbered(99_998, |name| format!(r#"(export "{name}" (func $free))"#));
    let message = run_untouched_under_node(&with_guest("", &format!("{exports} {START}")));
    assert_blames_additions(&message, "100,000 exports");
}
