//! Tells the functions of AssemblyScript's allocator apart in a build without names.
//!
//! Each gets back the name that it has in the runtime's source, and so the role that it would have
//! had. The marks are two limits on sizes, and which function calls which.

use std::collections::BTreeMap;

use super::allocator::{LARGEST_OBJECT, role_of_part};
use crate::module::FunctionIndex;
use crate::toolchain::allocators::tlsf::{self, LARGEST_BLOCK};
use crate::toolchain::interface::{Facts, ModuleFacts, Place, Returns, Role, Shape, Value};

/// The functions by their names in the source. One that was inlined is absent.
struct Parts(Vec<(&'static str, Option<FunctionIndex>)>);

impl Parts {
    fn has(&self, wanted: &str) -> bool {
        let mut parts = self.0.iter();
        parts.any(|&(name, function)| name == wanted && function.is_some())
    }

    fn hooks(&self, facts: &ModuleFacts) -> BTreeMap<FunctionIndex, Role> {
        let hook = |&(name, function): &(&str, Option<FunctionIndex>)| {
            let parameters = facts[function?].signature?.parameters;
            let role = role_of_part(name, parameters, |other| self.has(other))?;
            Some((function?, role))
        };
        self.0.iter().filter_map(hook).collect()
    }
}

pub fn find(facts: &ModuleFacts) -> Option<Shape> {
    find_tlsf(facts).or_else(|| find_stub(facts))
}

/// The allocator of the incremental and the minimal runtime.
fn find_tlsf(facts: &ModuleFacts) -> Option<Shape> {
    // Of the two list helpers, the one that inserts calls the one that removes.
    let helper_called_by = |function: &Facts| {
        let mut callees = function.callees();
        callees.find(|&callee| tlsf::is_list_helper(&facts[callee]))
    };
    let insert_block = facts
        .only(|function| tlsf::is_list_helper(function) && helper_called_by(function).is_some())?;
    let remove_block = helper_called_by(&facts[insert_block])?;
    let allocate_block = facts.only(|function| is_allocate_block(function, facts))?;
    let new = facts.only(|function| is_new(function, allocate_block, facts))?;

    let prepare_size = prepare_size_called_by(&facts[allocate_block], facts);
    let mut helpers = facts[allocate_block].callees();
    let prepare_block = helpers.find(|&helper| is_prepare_block(helper, insert_block, facts));
    let move_block =
        facts.only(|function| is_move_block(function, allocate_block, insert_block, facts));
    // Where `allocateBlock` is inlined into `__new`, the two are one function, with the later role.
    let parts = Parts(vec![
        ("allocateBlock", Some(allocate_block)),
        ("__new", Some(new)),
        ("insertBlock", Some(insert_block)),
        ("prepareSize", prepare_size),
        ("prepareBlock", prepare_block),
        ("moveBlock", move_block),
    ]);
    let mut shape = Shape {
        name: "AssemblyScript's TLSF",
        hooks: parts.hooks(facts),
        own_data: tlsf::OWN_DATA,
        ..Shape::default()
    };
    let sees_resizes = parts.has("prepareSize") && parts.has("prepareBlock");
    if !sees_resizes {
        shape.inner.insert(remove_block);
        shape.inner.extend(prepare_block);
    }
    Some(shape)
}

/// The allocator of the stub runtime, which only moves a global on.
fn find_stub(facts: &ModuleFacts) -> Option<Shape> {
    let checks_size_and_grows =
        |function: &Facts| function.has_constant(LARGEST_BLOCK) && grows_to_fit(function, facts);
    let alloc = facts.only(|function| {
        function.has_signature(1..=1, Returns::Value)
            && checks_size_and_grows(function)
            && function.accesses.iter().any(|it| is_global(it.place))
    })?;
    let new = facts.only(|function| is_new(function, alloc, facts))?;
    let realloc = facts.only(|function| {
        function.has_signature(2..=2, Returns::Value)
            && checks_size_and_grows(function)
            && function.calls(alloc)
    });
    let is_end_of_heap =
        |place| is_global(place) && facts[alloc].accesses.iter().any(|it| it.place == place);
    let free = facts.only(|function| {
        function.has_signature(1..=1, Returns::Nothing)
            && !function.grows_memory
            && !function.stores
            && function.stored_places().any(is_end_of_heap)
    });
    let parts = Parts(vec![
        ("__alloc", Some(alloc)),
        ("__new", Some(new)),
        ("__realloc", realloc),
        ("__free", free),
    ]);
    let mut hooks = parts.hooks(facts);
    for role in hooks.values_mut() {
        role.is_collected = false;
    }
    let helpers = facts[alloc].callees();
    Some(Shape {
        name: "AssemblyScript's stub allocator",
        hooks,
        inner: helpers.filter(|&it| facts[it].grows_memory).collect(),
        ..Shape::default()
    })
}

fn is_global(place: Place) -> bool {
    matches!(place, Place::Global(_))
}

/// Whether a function grows the memory, itself or through a helper that it tells how far.
/// `initialize` grows it too, but is told nothing.
fn grows_to_fit(function: &Facts, facts: &ModuleFacts) -> bool {
    let is_helper = |callee: FunctionIndex| {
        facts[callee].grows_memory && facts[callee].has_signature(1.., Returns::Nothing)
    };
    function.grows_memory || function.callees().any(is_helper)
}

fn is_initialize(function: &Facts) -> bool {
    function.grows_memory && function.has_signature(0..=0, Returns::Nothing)
}

/// `allocateBlock` checks the size against the limit, itself or through `prepareSize`.
fn is_allocate_block(function: &Facts, facts: &ModuleFacts) -> bool {
    function.has_signature(1..=2, Returns::Value)
        && grows_to_fit(function, facts)
        && (function.has_constant(LARGEST_BLOCK)
            || prepare_size_called_by(function, facts).is_some())
}

/// The function to which a parameter is passed, and which compares it, unchanged, with the limit.
fn prepare_size_called_by(function: &Facts, facts: &ModuleFacts) -> Option<FunctionIndex> {
    let call = function.calls.iter().find(|call| {
        facts[call.callee].added_before_comparing(&[LARGEST_BLOCK]) == Some(0)
            && call.forwarded_parameter().is_some()
    })?;
    Some(call.callee)
}

/// `__new` has a limit of its own. It has `allocate` inlined, or calls it, perhaps through `__alloc`.
fn is_new(function: &Facts, allocate: FunctionIndex, facts: &ModuleFacts) -> bool {
    let is_alloc = |callee: FunctionIndex| {
        facts[callee].has_signature(1..=1, Returns::Value)
            && facts[callee].calls(allocate)
            && !facts[callee].has_constant(LARGEST_OBJECT)
    };
    let has_it_inlined = function.grows_memory && facts[allocate].has_constant(LARGEST_OBJECT);
    function.has_signature(1..=2, Returns::Value)
        && function.has_constant(LARGEST_OBJECT)
        && (has_it_inlined || function.calls(allocate) || function.callees().any(is_alloc))
}

/// `prepareBlock` gives a block's spare end back. `addMemory` inserts a block too, but it also
/// serves `initialize`.
fn is_prepare_block(
    function: FunctionIndex,
    insert_block: FunctionIndex,
    facts: &ModuleFacts,
) -> bool {
    let mut callers = facts.callers(function).iter();
    facts[function].has_signature(2..=3, Returns::Nothing)
        && facts[function].calls(insert_block)
        && !facts[function].grows_memory
        && !callers.any(|&caller| is_initialize(&facts[caller]))
}

/// `moveBlock` passes its last parameter on to `allocateBlock`, and frees. The program's own code
/// would call `initialize` first.
fn is_move_block(
    function: &Facts,
    allocate_block: FunctionIndex,
    insert_block: FunctionIndex,
    facts: &ModuleFacts,
) -> bool {
    let Some(signature) = function.signature else {
        return false;
    };
    let last_parameter = Value::Parameter {
        position: signature.parameters.saturating_sub(1),
        added: 0,
    };
    let allocates = function.calls.iter().any(|call| {
        call.callee == allocate_block && call.arguments.last() == Some(&last_parameter)
    });
    let frees = |callee: FunctionIndex| callee == insert_block || facts[callee].calls(insert_block);
    function.has_signature(2..=3, Returns::Value)
        && allocates
        && function.callees().any(frees)
        && !function.callees().any(|it| is_initialize(&facts[it]))
}
