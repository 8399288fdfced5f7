//! The steps that `--verify` adds to the rewriting, before the plan and after it.

use walrus::{FunctionId, Module};

use super::detect::Strategy;
use super::emit::{Log, store_log, stores};
use super::options::{Embedding, Options};
use super::plan::{Plan, StorePlan};
use crate::diagnostic::{Diagnostic, Verification};
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{Operation, Role};

/// The check of a module's stores, while the module is being rewritten.
pub struct StoreCheck {
    plan: StorePlan,
    checker: FunctionId,
}

impl StoreCheck {
    /// Has each store call the checker, which passes for an allocator function until the plan is
    /// made. Gives nothing if no check is wanted, or if it has no meaning, which the user is told.
    pub fn before_plan(
        module: &mut Module,
        layout: &Layout,
        embedding: Embedding,
        options: &Options,
        strategy: &mut Strategy,
    ) -> Option<Self> {
        if !options.checks_stores {
            return None;
        }
        let plan = match StorePlan::new(module, layout, embedding, strategy) {
            Ok(plan) => plan,
            Err(reason) => {
                let diagnostic = Diagnostic::Verification(Verification::Unverifiable(reason));
                strategy.allocator.diagnostics.push(diagnostic);
                return None;
            }
        };
        let checker = stores::add(module, &plan);
        let index = FunctionIndex::from_index(checker.index());
        // The hooks must set their flag for it, even where only they can reach it.
        let role = Role {
            counts_nested: true,
            ..Operation::Count { size: 1 }.into()
        };
        strategy.allocator.hooks.insert(index, role);
        Some(Self { plan, checker })
    }

    /// Gives the checker its own code in place of a hook's, so it comes before the hooks are
    /// wrapped. Returns a function that is to run at the start.
    pub fn after_plan(&self, module: &mut Module, plan: &mut Plan, log: &mut Log) -> FunctionId {
        plan.hooks.remove(&self.checker.into());
        store_log::add(module, &self.plan, self.checker, log)
    }
}
