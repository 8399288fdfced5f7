//! What is an allocator's own, and so which other code has a part of it inlined.
//!
//! A compiler copies a small allocator function into its callers, and `wasm-opt` moves one of any
//! size into its only caller. So a function that remains does not show that all calls go through it.
//! But a copy does what the original does: it updates the same places, or calls the same helpers.

use std::collections::{BTreeMap, BTreeSet};

use crate::module::{FunctionIndex, OriginalOffset};
use crate::toolchain::{Call, Facts, ModuleFacts, Place, Returns, Value};

/// By function, the instructions with which it touches a heap.
pub type Touches = BTreeMap<FunctionIndex, Vec<OriginalOffset>>;

#[derive(Default)]
pub struct HeapFootprint {
    /// The places that the allocator writes as it allocates and frees.
    pub state: BTreeSet<Place>,
    /// The addresses by which its functions are told where that state is.
    pub own_addresses: BTreeSet<u32>,
    /// The functions that do a part of its work, and serve nothing else.
    pub inner: BTreeSet<FunctionIndex>,
    /// The functions that only set it up or give it more memory, which a constructor may call.
    pub setup: BTreeSet<FunctionIndex>,
    /// Every function that it was seen to run, with common helpers such as `memset`.
    pub functions: BTreeSet<FunctionIndex>,
}

impl HeapFootprint {
    /// Where the functions other than `hooks` touch the heap.
    pub fn touches(&self, facts: &ModuleFacts, hooks: &BTreeSet<FunctionIndex>) -> Touches {
        let is_exempt = |function| hooks.contains(&function) || self.setup.contains(&function);
        let mut touches = Touches::new();
        for (function, facts) in facts.iter().filter(|&(function, _)| !is_exempt(function)) {
            let updates = self.updates(facts);
            if !updates.is_empty() {
                touches.insert(function, updates);
            }
        }

        let mut inner = &self.inner | &chunk_helpers(facts, &touches);
        inner.retain(|&function| !is_exempt(function));
        for (function, caller) in facts.iter().filter(|&(function, _)| !is_exempt(function)) {
            for call in &caller.calls {
                let works_on_state = self.is_passed_own_address(call)
                    && facts[call.callee].stores
                    && !is_exempt(call.callee);
                if works_on_state || inner.contains(&call.callee) {
                    touches.entry(function).or_default().push(call.offset);
                }
            }
        }
        touches
    }

    /// The functions that update the state as they set the allocator up or give it more memory.
    pub fn setup_functions(&self, facts: &ModuleFacts) -> Vec<FunctionIndex> {
        let touches_heap = |function: &FunctionIndex| {
            let facts = &facts[*function];
            !self.updates(facts).is_empty() || facts.callees().any(|it| self.inner.contains(&it))
        };
        self.setup.iter().copied().filter(touches_heap).collect()
    }

    /// The functions that some call passes the allocator's address.
    pub fn given_own_address(&self, facts: &ModuleFacts) -> BTreeSet<FunctionIndex> {
        let calls = facts.iter().flat_map(|(_, function)| &function.calls);
        calls
            .filter(|call| self.is_passed_own_address(call))
            .map(|call| call.callee)
            .collect()
    }

    fn is_passed_own_address(&self, call: &Call) -> bool {
        match call.arguments.first() {
            Some(&Value::Constant(address)) => self.own_addresses.contains(&(address as u32)),
            _ => false,
        }
    }

    /// A function's uses of the state, if it both reads and writes some part. One that only reads
    /// reports on the heap, and one that only writes sets it up.
    fn updates(&self, function: &Facts) -> Vec<OriginalOffset> {
        let stores_to_state = function
            .stored_places()
            .any(|place| self.state.contains(&place));
        if !stores_to_state || function.updated_places().is_disjoint(&self.state) {
            return Vec::new();
        }
        let accesses = function.accesses.iter();
        accesses
            .filter(|access| self.state.contains(&access.place))
            .map(|access| access.offset)
            .collect()
    }
}

/// The functions that update the state, give nothing, and call only their own kind. Such a helper
/// joins or links chunks for a function that may have been inlined wherever it was called.
fn chunk_helpers(facts: &ModuleFacts, updaters: &Touches) -> BTreeSet<FunctionIndex> {
    let is_helper = |function: &FunctionIndex| {
        let facts = &facts[*function];
        facts.has_signature(1.., Returns::Nothing)
            && !facts.calls_indirectly
            && facts.callees().all(|callee| updaters.contains_key(&callee))
    };
    updaters.keys().copied().filter(is_helper).collect()
}
