//! Who may call whom.
//!
//! Nodes are the module's functions, by index, followed by one node for each signature. An indirect
//! call leads to its signature, which leads to every function of that signature whose address is taken.
//! The last node is a host of the user's, which any import leads to, and which may call all that it can reach.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use walrus::ir::{BinaryOp, Instr, InstrLocId, InstrSeqId, LegacyCatch};
use walrus::{
    ConstExpr, ConstOp, ElementItems, ExportItem, FunctionId, FunctionKind, GlobalKind,
    LocalFunction, Module, ModuleTypes, TypeId, ValType,
};

use crate::instrument::options::Embedding;
use crate::module::{FunctionIndex, OriginalOffset};
use crate::toolchain;

pub type Node = usize;

pub const COMPONENT_REALLOC: &str = "cabi_realloc";

#[derive(Clone, Copy)]
pub struct Call {
    pub target: Node,
    pub offset: OriginalOffset,
    pub is_tail: bool,
    pub in_loop: bool,
}

#[derive(Default)]
pub struct Body {
    /// In the order of their offsets.
    pub calls: Vec<Call>,
    /// The blocks that hold a call or a `memory.grow`.
    pub busy_blocks: Vec<InstrSeqId>,
    pub handlers: Option<Handlers>,
    pub grows_memory: bool,
    reads_memory_size: bool,
    references: Vec<FunctionId>,
}

/// The two generations of exception handling.
#[derive(Clone, Copy, PartialEq)]
pub enum Handlers {
    TryTable,
    Legacy,
}

pub struct CallGraph {
    pub ids: Vec<FunctionId>,
    /// Empty for an import.
    pub bodies: Vec<Body>,
    pub callees: Vec<Vec<Node>>,
    /// The functions that can be entered other than by a direct call.
    pub is_entry: Vec<bool>,
    /// The functions that a host of the user's can call through a table, where no wrapper of ours is in the way.
    pub is_in_hosts_table: Vec<bool>,
    /// The import that does what `memory.grow` does.
    pub host_grower: Option<FunctionId>,
}

impl CallGraph {
    pub fn new(module: &mut Module, embedding: Embedding) -> Self {
        let ids: Vec<_> = module.funcs.iter().map(|function| function.id()).collect();
        let (signatures, host) = signature_nodes(&module.types, ids.len());

        let mut bodies: Vec<_> = ids.iter().map(|_| Body::default()).collect();
        let scan = |(id, function): (FunctionId, &mut LocalFunction)| {
            (id, Body::scan(function, &signatures))
        };
        for (id, body) in module
            .funcs
            .par_iter_local_mut()
            .map(scan)
            .collect::<Vec<_>>()
        {
            bodies[id.index()] = body;
        }

        let is_hosted = matches!(embedding, Embedding::Hosted(_));
        let host_grower = named_grower(module)
            .or_else(|| is_hosted.then(|| renamed_grower(module, &bodies)).flatten());
        for body in &mut bodies {
            body.grows_memory |= body
                .calls
                .iter()
                .any(|call| host_grower.is_some_and(|id| id.index() == call.target));
        }

        let mut callees = vec![Vec::new(); host + 1];
        for (callees, body) in callees.iter_mut().zip(&bodies) {
            callees.extend(body.calls.iter().map(|call| call.target));
        }
        let mut is_entry = vec![false; ids.len()];
        let referenced = bodies
            .iter()
            .flat_map(|body| body.references.iter().copied());
        for id in referenced.chain(referenced_outside_code(module)) {
            is_entry[id.index()] = true;
            callees[signatures[&module.funcs.get(id).ty()]].push(id.index());
        }
        let shares_table = module.tables.iter().any(|table| table.import.is_some())
            || module
                .exports
                .iter()
                .any(|export| matches!(export.item, ExportItem::Table(_)));
        let is_in_hosts_table = is_entry
            .iter()
            .map(|&is_referenced| is_referenced && is_hosted && shares_table)
            .collect();
        let exported = module
            .exports
            .iter()
            .filter_map(|export| match export.item {
                ExportItem::Function(id) => Some(id),
                _ => None,
            });
        for id in exported.chain(module.start) {
            is_entry[id.index()] = true;
        }

        callees[host] = match embedding {
            Embedding::Alone => Vec::new(),
            // That is how the host passes a result in.
            Embedding::Component { .. } => module
                .exports
                .get_func(COMPONENT_REALLOC)
                .iter()
                .map(|id| id.index())
                .collect(),
            Embedding::Hosted(_) => (0..ids.len())
                .filter(|&function| is_entry[function])
                .collect(),
        };
        let imports = module
            .funcs
            .iter()
            .filter(|function| matches!(function.kind, FunctionKind::Import(_)));
        // The host can put functions of its own into a table that it shares.
        let indirect = (ids.len()..host).filter(|_| is_hosted && shares_table);
        imports
            .map(|import| import.id().index())
            .chain(indirect)
            .for_each(|node| callees[node].push(host));
        for callees in &mut callees {
            callees.sort_unstable();
            callees.dedup();
        }
        Self {
            ids,
            bodies,
            callees,
            is_entry,
            is_in_hosts_table,
            host_grower,
        }
    }

    pub fn callers(&self) -> Vec<Vec<Node>> {
        let mut callers = vec![Vec::new(); self.callees.len()];
        for (caller, callees) in self.callees.iter().enumerate() {
            for &callee in callees {
                callers[callee].push(caller);
            }
        }
        callers
    }

    /// For each node, whether it can be called while no allocator runs.
    pub fn outside<T>(&self, allocators: &BTreeMap<FunctionIndex, T>) -> Vec<bool> {
        let entries = (0..self.ids.len()).filter(|&function| self.is_entry[function]);
        reach(&self.callees, entries, |node| {
            !allocators.contains_key(&FunctionIndex::from_index(node))
        })
    }
}

/// The import through which a toolchain's glue grows the memory for the guest.
fn named_grower(module: &Module) -> Option<FunctionId> {
    toolchain::ALL
        .iter()
        .filter_map(|toolchain| toolchain.memory_growing_import())
        .find_map(|import| module.imports.get_func(import.module, import.name).ok())
}

/// A release build renames its imports. The one that grows memory is then known by its type, and by being called
/// only where the memory's size is looked at.
fn renamed_grower(module: &Module, bodies: &[Body]) -> Option<FunctionId> {
    let imports = module
        .funcs
        .iter()
        .filter(|function| matches!(function.kind, FunctionKind::Import(_)));
    let mut fitting = imports.filter(|import| {
        module.types.params_results(import.ty()) == (&[ValType::I32][..], &[ValType::I32][..])
    });
    let grower = fitting.find(|import| {
        let mut callers = bodies
            .iter()
            .filter(|body| {
                body.calls
                    .iter()
                    .any(|call| call.target == import.id().index())
            })
            .peekable();
        callers.peek().is_some() && callers.all(|body| body.reads_memory_size)
    });
    grower.map(|import| import.id())
}

/// Marks `starts` and all that `edges` lead to from there, going on only from nodes that `expands`.
pub fn reach(
    edges: &[Vec<Node>],
    starts: impl Iterator<Item = Node>,
    expands: impl Fn(Node) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    let mut pending: Vec<_> = starts.collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) && expands(node) {
            pending.extend(&edges[node]);
        }
    }
    reached
}

/// References count as one type, since a call may reach a function whose type is a subtype.
fn signature_nodes(types: &ModuleTypes, first: Node) -> (FxHashMap<TypeId, Node>, usize) {
    let erase = |types: &[ValType]| -> Vec<_> {
        types
            .iter()
            .map(|&ty| Some(ty).filter(|ty| !matches!(ty, ValType::Ref(_))))
            .collect()
    };
    let mut shapes = FxHashMap::default();
    let mut nodes = FxHashMap::default();
    for ty in types.iter().filter(|ty| ty.is_function()) {
        let next = first + shapes.len();
        nodes.insert(
            ty.id(),
            *shapes
                .entry((erase(ty.params()), erase(ty.results())))
                .or_insert(next),
        );
    }
    (nodes, first + shapes.len())
}

fn referenced_outside_code(module: &Module) -> Vec<FunctionId> {
    let mut functions = Vec::new();
    let mut expressions: Vec<_> = module
        .tables
        .iter()
        .filter_map(|table| table.init.as_ref())
        .collect();
    expressions.extend(
        module
            .globals
            .iter()
            .filter_map(|global| match &global.kind {
                GlobalKind::Local(initial) => Some(initial),
                GlobalKind::Import(_) => None,
            }),
    );
    for element in module.elements.iter() {
        match &element.items {
            ElementItems::Functions(items) => functions.extend(items),
            ElementItems::Expressions(_, items) => expressions.extend(items),
        }
    }
    for expression in expressions {
        match expression {
            ConstExpr::RefFunc(id) => functions.push(*id),
            ConstExpr::Extended(operations) => {
                functions.extend(operations.iter().filter_map(|op| match op {
                    ConstOp::RefFunc(id) => Some(*id),
                    _ => None,
                }))
            }
            _ => {}
        }
    }
    functions
}

/// The blocks directly inside an instruction.
pub fn inner_blocks(instruction: &Instr, mut visit: impl FnMut(InstrSeqId)) {
    match instruction {
        Instr::Block(block) => visit(block.seq),
        Instr::Loop(block) => visit(block.seq),
        Instr::TryTable(block) => visit(block.seq),
        Instr::IfElse(branches) => [branches.consequent, branches.alternative]
            .into_iter()
            .for_each(visit),
        Instr::Try(block) => {
            visit(block.seq);
            for catch in &block.catches {
                if let LegacyCatch::Catch { handler, .. } | LegacyCatch::CatchAll { handler } =
                    catch
                {
                    visit(*handler);
                }
            }
        }
        _ => {}
    }
}

impl Body {
    /// Also drops the positions that no stack trace can name: on a large module they take gigabytes.
    fn scan(function: &mut LocalFunction, signatures: &FxHashMap<TypeId, Node>) -> Self {
        function.instruction_mapping = Vec::new();
        let mut body = Self::default();
        let mut pending = vec![(function.entry_block(), false)];
        while let Some((id, in_loop)) = pending.pop() {
            let block = function.block_mut(id);
            block.end = InstrLocId::default();
            let mut is_busy = false;
            for (instruction, position) in &mut block.instrs {
                let repeats = in_loop || matches!(instruction, Instr::Loop(_));
                inner_blocks(instruction, |inner| pending.push((inner, repeats)));
                let mut call = |target: Node, is_tail: bool| {
                    body.calls.push(Call {
                        target,
                        offset: OriginalOffset(position.data()),
                        is_tail,
                        in_loop,
                    });
                    is_busy = true;
                };
                match instruction {
                    Instr::Call(direct) => call(direct.func.index(), false),
                    Instr::ReturnCall(direct) => call(direct.func.index(), true),
                    Instr::CallIndirect(indirect) => call(signatures[&indirect.ty], false),
                    Instr::ReturnCallIndirect(indirect) => call(signatures[&indirect.ty], true),
                    Instr::CallRef(indirect) => call(signatures[&indirect.ty], false),
                    Instr::ReturnCallRef(indirect) => call(signatures[&indirect.ty], true),
                    Instr::MemoryGrow(_) => (body.grows_memory, is_busy) = (true, true),
                    Instr::MemorySize(_) => body.reads_memory_size = true,
                    Instr::RefFunc(reference) => body.references.push(reference.func),
                    Instr::TryTable(_) => body.handlers = Some(Handlers::TryTable),
                    Instr::Try(_) => body.handlers = Some(Handlers::Legacy),
                    other if never_traps(other) => *position = InstrLocId::default(),
                    _ => {}
                }
            }
            if is_busy {
                body.busy_blocks.push(id);
            }
        }
        body.calls.sort_unstable_by_key(|call| call.offset);
        body
    }
}

/// Whether an instruction can never be the place of a frame in a trap's stack.
fn never_traps(instruction: &Instr) -> bool {
    use BinaryOp::{I32DivS, I32DivU, I32RemS, I32RemU, I64DivS, I64DivU, I64RemS, I64RemU};
    match instruction {
        Instr::Binop(binary) => !matches!(
            binary.op,
            I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
        ),
        Instr::LocalGet(_)
        | Instr::LocalSet(_)
        | Instr::LocalTee(_)
        | Instr::GlobalGet(_)
        | Instr::GlobalSet(_) => true,
        Instr::Block(_) | Instr::Loop(_) | Instr::IfElse(_) | Instr::Br(_) | Instr::BrIf(_) => true,
        Instr::Const(_) | Instr::Drop(_) | Instr::Select(_) => true,
        _ => false,
    }
}
