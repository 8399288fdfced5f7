//! Finds tests that an optimiser has replaced by another with the same code. All that such a test
//! allocates is charged to its twin, so its own figures would be a false zero.

use rustc_hash::FxHashSet;

use crate::module::Original;
use crate::symbols::Symbolizer;
use crate::toolchain::TestProgram;

/// The tests that have a function of their own. Gives nothing if the module does not tell.
pub fn tests_with_code(module: &Original, program: &dyn TestProgram) -> Option<FxHashSet<String>> {
    let symbolizer = Symbolizer::new(module);
    let layout = module.layout();
    let mut tests = FxHashSet::default();
    for (function, symbol) in layout.named_functions() {
        if program.may_enter_test(symbol)
            && let Some(body) = layout.body(function)
            && let Some(name) = symbolizer.declared_name_of(body)
            && let Some(test) = program.test_entered_by(&name)
        {
            tests.insert(test.to_owned());
        }
    }
    (!tests.is_empty()).then_some(tests)
}
