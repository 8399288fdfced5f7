//! Lets a toolchain add a walk of its runtime's own stacks. Its table lies where the shadow stack
//! would.

use anyhow::{Result, ensure};
use walrus::ir::{BinaryOp, Block, Value};
use walrus::{ConstExpr, DataKind, InstrSeqBuilder, LocalId, MemoryId, Module, ValType};

use super::edit::defined_function;
use super::enclose::detach_body;
use super::log::{Log, WORD};
use super::log_writer::LogWriter;
use super::operands::Operand;
use crate::instrument::manifest::CallSite;
use crate::instrument::plan::CallGraph;
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::toolchain::{RuntimeTables, WalkWriter};
use crate::wire::log_memory::{BYTES, STACK_START};
use crate::wire::{SiteId, SiteKind};

/// The site that marks where a stack was cut.
const CUT_SITE: SiteId = SiteId(0);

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
            "the module has too many functions to be profiled"
        );
        let place = DataKind::Active {
            memory: self.log.memory,
            offset: ConstExpr::Value(Value::I32(STACK_START as i32)),
        };
        module.data.add(place, table);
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

    fn begin_event(&self, code: &mut InstrSeqBuilder, cursor: LocalId) {
        LogWriter::with_cursor(self.log, cursor).begin(code);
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
}
