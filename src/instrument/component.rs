//! Rewrites each of a component's core modules that has an allocator.

use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use itertools::Itertools;

use super::prepared::KeepAsWasm;
use super::{
    Embedding, NoAllocator, Options, Preparation, Prepared, Rewriting, only_flag, prepare,
};
use crate::diagnostic::Diagnostic;
use crate::module::Original;
use crate::module::embed::Embedded;

pub struct RewrittenComponent {
    /// By number. None for a module that runs as it is. At least one does not.
    pub modules: Vec<Option<Arc<Prepared>>>,
    pub binary: Embedded,
}

/// `admit` refuses a module that the engine cannot run. Fails if no module can be profiled.
pub fn rewrite_component(
    original: &Arc<Original>,
    preparation: &Preparation,
    admit: &dyn Fn(&Original) -> Result<()>,
) -> Result<RewrittenComponent> {
    let has_several = original.modules().count() > 1;
    let admit = |module: &Original| {
        admit(module)?;
        // A linker's own module exports a `malloc` that only calls the real one, which counts it.
        let may_only_forward = has_several && !preparation.options.counts_growth;
        if may_only_forward {
            NoAllocator::unless_able_to_allocate(module.layout())?;
        }
        Ok(())
    };
    let rewrite = |module: &Arc<Original>, options: &Options| {
        let core = &module.wasm().core;
        let embedding = Embedding::Component {
            number: core.number,
            has_adapter: core.has_adapter,
            has_tasks: core.has_tasks,
        };
        let rewriting = Some(Rewriting { embedding, options });
        prepare(
            module,
            rewriting,
            &KeepAsWasm(&admit),
            preparation.cache.as_ref(),
        )
    };
    let options = &preparation.options;
    let chosen = choose(original, preparation)?;
    let results: Vec<_> = chosen.iter().map(|it| rewrite(it, options)).collect();
    if results.iter().all(Result::is_err) {
        let errors = results.into_iter().filter_map(Result::err);
        return Err(most_telling(errors.collect()));
    }

    let mut binary = Embedded::of_component(original);
    let mut modules: Vec<_> = original.modules().map(|_| None).collect();
    let mut failures = Vec::new();
    for (module, mut result) in chosen.into_iter().zip(results) {
        if result.is_err() && !options.allocators.is_empty() {
            // The functions that the user has named are another module's.
            let allocators = Vec::new();
            result = rewrite(
                module,
                &Options {
                    allocators,
                    ..options.clone()
                },
            );
        }
        let number = module.wasm().core.number;
        match result {
            Ok((prepared, rewritten)) => {
                binary.replace_core(number, &rewritten)?;
                modules[number.index()] = Some(prepared);
            }
            Err(error) if NoAllocator::is_for_lack_of_state(&error) => {}
            Err(error) => failures.push((module, error)),
        }
    }
    warn_of(failures, &mut modules);
    let modules = modules.into_iter().map(|it| it.map(Arc::new)).collect();
    Ok(RewrittenComponent { modules, binary })
}

fn choose<'a>(
    original: &'a Arc<Original>,
    preparation: &Preparation,
) -> Result<Vec<&'a Arc<Original>>> {
    let mut chosen: Vec<_> = original.modules().collect();
    if let Some(only) = &preparation.only {
        chosen.retain(|module| only.is_match(&module.wasm().module_name()));
        let mut names = original.modules().map(|it| it.wasm().module_name());
        ensure!(
            !chosen.is_empty(),
            "--only {only} matches none of its modules; choose from {}",
            names.join(", ")
        );
    }
    Ok(chosen)
}

/// The error of the first module that may have an allocator, or else that of the first.
fn most_telling(mut errors: Vec<Error>) -> Error {
    let may_allocate = |error| !NoAllocator::is_for_lack_of_state(error);
    let position = errors.iter().position(may_allocate);
    errors.swap_remove(position.unwrap_or(0))
}

/// Has the first module that is profiled tell of those that could not be.
fn warn_of(failures: Vec<(&Arc<Original>, Error)>, modules: &mut [Option<Prepared>]) {
    let profiled = modules.iter().flatten();
    let only_others = only_flag(profiled.map(|it| it.original.wasm().module_name()));
    let Some(first) = modules.iter_mut().flatten().next() else {
        return;
    };
    if first.original.wasm().core.has_side_modules {
        first
            .manifest
            .diagnostics
            .push(Diagnostic::SideModulesNotOnStacks);
    }
    for (module, error) in failures {
        first
            .manifest
            .diagnostics
            .push(Diagnostic::ModuleLeftUntouched {
                module: module.wasm().module_name(),
                cause: format!("{error:#}"),
                only_others: only_others.clone(),
            });
    }
}
