//! Which package each stack is charged to: that of its innermost frame outside the standard library.

use super::model::Origin;
use super::{CUT_FRAME, Function, MODULE_LABEL, Profile, Sample, UNKNOWN_CALLER_FRAME};
use crate::symbols::{demangle, is_own_script, is_script, package_of};
use crate::toolchain::Package;

/// The row of code that belongs to no package that is known.
const PROGRAM: &str = "[program]";
/// The row of the stacks that have nothing else.
const STANDARD_LIBRARY: &str = "[standard library]";

pub struct Packages<'a> {
    profile: &'a Profile,
    /// By function.
    origins: &'a [Origin],
    /// By stack, the position of the innermost function that is not standard.
    innermost: Vec<Option<usize>>,
}

impl<'a> Packages<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let find_origins = || profile.functions.iter().map(origin_of).collect();
        let origins = profile.origins.get_or_init(find_origins);
        // The empty stack has none.
        let mut innermost = vec![None];
        for stack in profile.nonempty_stacks() {
            let lines = profile.location(stack.location).lines.iter();
            let mut functions = lines.map(|line| line.function.index());
            let found = functions.find(|&function| origins[function] != Origin::Standard);
            innermost.push(found.or(innermost[stack.parent.index()]));
        }
        Self {
            profile,
            origins,
            innermost,
        }
    }

    pub fn name_of(&self, sample: Sample) -> &'a str {
        let origin = self.innermost[sample.stack.index()].map(|it| &self.origins[it]);
        match origin {
            Some(Origin::Named(name)) => name,
            Some(Origin::UsersScript) => PROGRAM,
            Some(Origin::Module) => self.package_of_module(sample).unwrap_or(PROGRAM),
            Some(Origin::Standard) | None => {
                self.package_of_module(sample).unwrap_or(STANDARD_LIBRARY)
            }
        }
    }

    fn package_of_module(&self, sample: Sample) -> Option<&'a str> {
        let module = self.profile.label(sample.labels, MODULE_LABEL);
        let mut packages = self.profile.run.as_ref()?.packages.iter();
        Some(
            &packages
                .find(|it| it.module == module.unwrap_or_default())?
                .name,
        )
    }
}

impl Profile {
    /// Whether JavaScript of the user's is on any stack.
    pub fn has_own_scripts(&self) -> bool {
        self.functions.iter().any(|it| is_own_script(&it.symbol))
    }
}

impl Function {
    /// Whether it belongs to a runtime, a standard library or a toolchain's glue.
    pub fn is_standard(&self) -> bool {
        origin_of(self) == Origin::Standard
    }
}

fn origin_of(function: &Function) -> Origin {
    let Function { name, symbol, file } = function;
    match name.as_str() {
        CUT_FRAME => return Origin::Named(name.clone()),
        UNKNOWN_CALLER_FRAME => return Origin::Standard,
        _ => {}
    }
    match package_of(&demangle(name), symbol, file) {
        Some(Package::Standard) => Origin::Standard,
        Some(Package::Named(name)) => Origin::Named(name),
        Some(Package::Program) => Origin::UsersScript,
        None if is_script(symbol) => Origin::UsersScript,
        None => Origin::Module,
    }
}
