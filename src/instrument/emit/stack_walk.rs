//! Lets a toolchain add a walk of its runtime's own stacks. Its table lies where the shadow stack
//! would.

use anyhow::{Result, ensure};
use walrus::ir::{BinaryOp, Block, Value};
use walrus::{
    ConstExpr, Data, DataId, DataKind, GlobalId, InstrSeqBuilder, LocalId, MemoryId, Module,
    ValType,
};

use super::collected_heap;
use super::edit::defined_function;
use super::enclose::detach_body;
use super::log::{Log, WORD};
use super::log_writer::LogWriter;
use super::operands::{HeapBlock, Operand};
use crate::instrument::manifest::CallSite;
use crate::instrument::plan::CallGraph;
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::toolchain::{CollectorStep, RuntimeTables, WalkWriter};
use crate::wire::log_memory::{BYTES, STACK_START};
use crate::wire::{SiteId, SiteKind, event};

/// The site that marks where a stack was cut.
const CUT_SITE: SiteId = SiteId(0);
/// Every engine's limit. Go's linker writes up to exactly this many.
const MOST_DATA_SEGMENTS: usize = 100_000;
/// The most zeros that are worth writing out in order to join two data segments.
const LONGEST_GAP_BYTES: usize = 64 << 20;

/// Returns the call sites: the mark of a cut, then those that the walk can find.
pub fn add(
    module: &mut Module,
    graph: &CallGraph,
    layout: &Layout,
    tables: &dyn RuntimeTables,
    log: &Log,
) -> Result<Vec<CallSite>> {
    let mut writer = Writer {
        log,
        graph,
        sites: vec![CallSite::new(OriginalOffset::default(), SiteKind::Cut)],
    };
    tables.add_stack_walk(module, layout, &mut writer)?;
    Ok(writer.sites)
}

/// The rewriter's side of [`WalkWriter`], which keeps the log's format from the toolchain.
struct Writer<'a> {
    log: &'a Log,
    graph: &'a CallGraph,
    sites: Vec<CallSite>,
}

impl WalkWriter for Writer<'_> {
    fn cut_site(&self) -> u32 {
        CUT_SITE.0
    }

    fn add_sites(&mut self, first: OriginalOffset, count: u32) -> u32 {
        let first_site = self.sites.len() as u32;
        let sites = (0..count).map(|step| CallSite::new(first.plus(step), SiteKind::Walked));
        self.sites.extend(sites);
        first_site
    }

    fn set_table(&self, module: &mut Module, table: Vec<u8>) -> Result<()> {
        ensure!(
            table.len() <= (BYTES - STACK_START) as usize,
            "memprofile has room for the stack frames of 262,144 Go functions, and the module has \
             more; profile a part of the program, such as one package's tests"
        );
        let place = DataKind::Active {
            memory: self.log.memory,
            offset: ConstExpr::Value(Value::I32(STACK_START as i32)),
        };
        if module.data.iter().count() >= MOST_DATA_SEGMENTS
            && let Some(spare) = join_first_segments(module)
        {
            let segment = module.data.get_mut(spare);
            segment.kind = place;
            segment.value = table;
        } else {
            module.data.add(place, table);
        }
        Ok(())
    }

    fn load_from_table(&self, code: &mut InstrSeqBuilder, offset: u32) {
        self.log.load_word(code, STACK_START + offset);
    }

    fn guest_memory(&self, module: &Module) -> Option<MemoryId> {
        self.log.heap(module).map(|memory| memory.id())
    }

    fn after_body<'m>(
        &self,
        module: &'m mut Module,
        function: FunctionIndex,
        result: ValType,
    ) -> InstrSeqBuilder<'m> {
        let id = self.graph.ids[function.into()];
        let body = detach_body(module, id, result.into());
        let function = defined_function(&mut module.funcs, id);
        let mut code = function.builder_mut().func_body();
        code.instr(Block { seq: body });
        code
    }

    fn before_body(
        &self,
        module: &mut Module,
        function: FunctionIndex,
        write: &dyn Fn(&mut InstrSeqBuilder, &[LocalId]),
    ) {
        let function = defined_function(&mut module.funcs, self.graph.ids[function.into()]);
        let parameters = function.args.clone();
        let mut code = function.builder_mut().func_body();
        code.block_at(0, None, |code| write(code, &parameters));
    }

    fn begin_event(&self, code: &mut InstrSeqBuilder, cursor: LocalId) {
        LogWriter::with_cursor(self.log, cursor).begin(code);
    }

    fn write_address(&self, code: &mut InstrSeqBuilder, cursor: LocalId, address: LocalId) {
        let address = Operand::of_local(address, ValType::I64);
        LogWriter::with_cursor(self.log, cursor).write_notice(code, event::PLACED, address);
    }

    fn write_grown_buffer(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        addresses: LocalId,
        old_size: LocalId,
    ) {
        let values = HeapBlock {
            address: Operand::of_local(addresses, ValType::I64),
            size: Operand::of_local(old_size, ValType::I64),
        };
        let writer = LogWriter::with_cursor(self.log, cursor);
        writer.write_block_notice(code, event::BUFFER_GROWN, values);
    }

    fn write_type(&self, code: &mut InstrSeqBuilder, cursor: LocalId, number: LocalId) {
        LogWriter::with_cursor(self.log, cursor).write_type(code, number);
    }

    fn write_frame(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        push_site: &dyn Fn(&mut InstrSeqBuilder),
    ) {
        LogWriter::with_cursor(self.log, cursor).write_frame(code, push_site);
    }

    fn end_event(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        depth: LocalId,
        size: LocalId,
    ) {
        // The log takes the top that a shadow stack of this depth would have: top = depth * WORD
        let top = Operand::of_local(depth, ValType::I32);
        top.apply(code, BinaryOp::I32Shl, WORD.ilog2() as i32);
        let writer = LogWriter::with_cursor(self.log, cursor);
        writer.write_count(code, top.local, Operand::of_local(size, ValType::I64));
        writer.commit(code);
    }

    fn log_collector_step(&self, code: &mut InstrSeqBuilder, cursor: LocalId, step: CollectorStep) {
        let writer = LogWriter::with_cursor(self.log, cursor);
        writer.begin(code);
        match step {
            CollectorStep::MarkingEnded => writer.write_bare_notice(code, event::MARKING_ENDED),
            CollectorStep::Swept { heap, slots } => writer.write_swept_slots(code, heap, slots),
            CollectorStep::SweepingEnded => writer.write_bare_notice(code, event::SWEEPING_ENDED),
        }
        writer.commit(code);
    }

    fn show_heap_to_host(&self, module: &mut Module, stack_pointer: GlobalId) {
        collected_heap::show_to_host(module, self.log, stack_pointer);
    }
}

/// Makes the first data segment write the second's bytes too, and returns the second for reuse.
///
/// The gap between them is filled with zeros. That changes nothing, since the memory is new and no
/// segment has written to it yet. All segments keep their indices, and code cannot tell one active
/// segment from another: each is empty once there is an instance.
fn join_first_segments(module: &mut Module) -> Option<DataId> {
    let (first, second) = {
        let mut segments = module.data.iter();
        (segments.next()?, segments.next()?)
    };
    let (memory, first_address) = destination(first)?;
    let (second_memory, second_address) = destination(second)?;
    let distance = second_address.checked_sub(first_address)?;
    let gap = distance.checked_sub(first.value.len())?;
    let is_imported = module.memories.get(memory).import.is_some();
    if memory != second_memory || is_imported || gap > LONGEST_GAP_BYTES {
        return None;
    }

    let (first, second) = (first.id(), second.id());
    let moved = std::mem::take(&mut module.data.get_mut(second).value);
    let joined = &mut module.data.get_mut(first).value;
    joined.resize(distance, 0);
    joined.extend(moved);
    Some(second)
}

/// The memory and the address that a segment is copied to, if the address is a constant.
fn destination(segment: &Data) -> Option<(MemoryId, usize)> {
    match segment.kind {
        DataKind::Active {
            memory,
            offset: ConstExpr::Value(Value::I32(address)),
        } => Some((memory, address.cast_unsigned() as usize)),
        _ => None,
    }
}
