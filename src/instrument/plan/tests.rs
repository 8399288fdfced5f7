use super::{CallGraph, Plan, Step};
use crate::instrument::detect::Strategy;
use crate::instrument::options::{Embedding, Options};
use crate::module::Layout;
use crate::wire::SiteId;

/// The example in the documentation of the `plan` module.
const EXAMPLE: &str = r#"(module (memory 1)
  (func $malloc (param i32) (result i32) (i32.const 8))
  (func $calloc (param i32 i32) (result i32) (call $malloc (local.get 1)))
  (func $free (param i32))
  (func $square)
  (func $new_node (drop (call $malloc (i32.const 16))))
  (func $build (call $new_node) (if (memory.size) (then (call $build))))
  (func $main (export "_start")
    (call $square) (call $build) (call $free (call $calloc (i32.const 1) (i32.const 1)))))"#;

#[test]
fn the_documented_example_is_planned_as_described() {
    let bytes = wat::parse_str(EXAMPLE).unwrap();
    let layout = Layout::read(&bytes).unwrap();
    let strategy = Strategy::choose(&layout, &Options::default()).unwrap();
    let mut module = walrus::Module::from_buffer(&bytes).unwrap();
    let graph = CallGraph::new(&mut module, &super::Outlines::default(), Embedding::Alone);
    let traces_frees = false;
    let plan = Plan::new(&graph, &strategy.allocator, traces_frees, &|_| false);
    let name = |node| module.funcs.get(graph.ids[node]).name.as_deref().unwrap();

    let hooks = plan.hooks.iter();
    let nesting: Vec<_> = hooks
        .map(|(&node, hook)| (name(node), hook.nests))
        .collect();
    assert_eq!(
        nesting,
        [("malloc", true), ("calloc", true), ("free", false)]
    );

    let tracked: Vec<_> = plan.regions.tracked.iter().map(name).collect();
    assert_eq!(tracked, ["new_node", "build", "main"]);

    let implied: Vec<_> = plan.sites.iter().map(|site| site.implied).collect();
    assert_eq!(implied, [None, Some(SiteId(0)), None, None]);

    let mut steps = Vec::new();
    for (function, calls) in plan.steps.iter() {
        steps.extend(calls.iter().map(|call| (name(function), call.step)));
    }
    let expected = [
        ("build", Step::PushAndPop(SiteId(1))),
        ("main", Step::Push(SiteId(2))),
        ("main", Step::Push(SiteId(3))),
    ];
    assert_eq!(steps, expected);
}
