//! Random programs over a model allocator. Each is run by an interpreter here, by the binary and through the
//! library. All must agree on the result and on every figure of every stack.

use std::collections::BTreeMap;
use std::path::Path;

use memprofile::{Options, Profiler};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use wasmtime::{Engine, Linker, Module, Store};

use crate::support::{ALLOCATOR, Scratch, assert_has};

const PROGRAMS: u64 = 120;
const FUNCTIONS: usize = 7;
const MOST_STEPS: u32 = 600;
const SLOTS: u32 = 6;
const TYPES: [&str; 7] = [
    "alloc_objects",
    "alloc_space",
    "inuse_objects",
    "inuse_space",
    "peak_objects",
    "peak_space",
    "temp_objects",
];

/// A function's one parameter is how many more calls deep it may go.
enum Statement {
    Allocate {
        slot: u32,
        size: u32,
    },
    Reallocate {
        slot: u32,
        size: u32,
    },
    Free {
        slot: u32,
    },
    Call {
        callee: usize,
        is_indirect: bool,
        is_tail: bool,
    },
    Repeat(u32, Vec<Statement>),
    /// Taken on every other execution of any such statement.
    Sometimes(Vec<Statement>),
    Catch(Vec<Statement>),
    Throw,
    Return,
}

struct Generator {
    random: StdRng,
    recurses: bool,
    throws: bool,
    /// The functions that make tail calls. Whether their frames show is the rewriter's choice.
    vanishes: Vec<bool>,
}

impl Generator {
    fn block(&mut self, function: usize, depth: u32) -> Vec<Statement> {
        (0..self
            .random
            .random_range(if depth == 0 { 1..8 } else { 1..3 }))
            .map(|_| self.statement(function, depth))
            .collect()
    }

    fn statement(&mut self, function: usize, depth: u32) -> Statement {
        let (slot, size) = (
            self.random.random_range(0..SLOTS),
            self.random.random_range(1..40),
        );
        let callees = if self.recurses { 0 } else { function + 1 }..FUNCTIONS;
        match self.random.random_range(0..15) {
            0..6 if !callees.is_empty() => Statement::Call {
                callee: self.random.random_range(callees),
                is_indirect: self.random.random_bool(0.15),
                is_tail: self.vanishes[function] && self.random.random(),
            },
            14 if depth < 2 => Statement::Repeat(
                self.random.random_range(2..4),
                self.block(function, depth + 1),
            ),
            6 if depth < 2 && self.throws => Statement::Catch(self.block(function, depth + 1)),
            7 if self.throws => Statement::Sometimes(vec![Statement::Throw]),
            8 => Statement::Sometimes(vec![Statement::Return]),
            9 => Statement::Reallocate { slot, size },
            10 | 11 => Statement::Free { slot },
            _ => Statement::Allocate { slot, size },
        }
    }
}

fn text(block: &[Statement], depth: usize, table: &mut Vec<usize>) -> String {
    let held = |slot: &u32| format!("(i32.load (i32.const {}))", slot * 4);
    let hold = |slot: &u32, value: &str| format!("(i32.store (i32.const {}) {value})", slot * 4);
    let statement = |statement: &Statement| match statement {
        Statement::Allocate { slot, size } => {
            hold(slot, &format!("(call $malloc (i32.const {size}))"))
        }
        Statement::Reallocate { slot, size } => hold(
            slot,
            &format!("(call $realloc {} (i32.const {size}))", held(slot)),
        ),
        Statement::Free { slot } => format!(
            "(call $free {}) {}",
            held(slot),
            hold(slot, "(i32.const 0)")
        ),
        Statement::Call {
            callee,
            is_indirect,
            is_tail,
        } => {
            let (tail, less) = (
                if *is_tail { "return_" } else { "" },
                "(i32.sub (local.get 0) (i32.const 1))",
            );
            let call = if *is_indirect {
                table.push(*callee);
                format!(
                    "({tail}call_indirect (param i32) {less} (i32.const {}))",
                    table.len() - 1
                )
            } else {
                format!("({tail}call $f{callee} {less})")
            };
            format!("(if (local.get 0) (then {call}))")
        }
        Statement::Repeat(times, body) => format!(
            "(local.set {n} (i32.const {times})) (loop {} (br_if 0 (local.tee {n} (i32.sub (local.get {n}) (i32.const 1)))))",
            text(body, depth + 1, table),
            n = depth + 1,
        ),
        Statement::Sometimes(body) => format!(
            "(global.set $turn (i32.eqz (global.get $turn))) (if (global.get $turn) (then {}))",
            text(body, depth, table)
        ),
        Statement::Catch(body) => format!(
            "(block (try_table (catch_all 0) {}))",
            text(body, depth, table)
        ),
        Statement::Throw => "(throw $failure)".to_owned(),
        Statement::Return => "(return)".to_owned(),
    };
    block.iter().map(statement).collect::<Vec<_>>().join("\n")
}

fn module(functions: &[Vec<Statement>], throws: bool) -> String {
    let mut table = Vec::new();
    let function = |(n, body): (usize, &Vec<_>)| {
        format!(
            "(func $f{n} (param i32) (local i32 i32) {})",
            text(body, 0, &mut table)
        )
    };
    let functions: String = functions.iter().enumerate().map(function).collect();
    let table: Vec<_> = table.iter().map(|callee| format!("$f{callee}")).collect();
    let call = "(call $f0 (local.get 0)) (call $f1 (local.get 0))";
    format!(
        r#"(module (tag $failure) {ALLOCATOR} (global $turn (mut i32) (i32.const 0)) (table (export "table") funcref (elem {}))
           (func $realloc (param i32 i32) (result i32) (call $free (local.get 0)) (return_call $malloc (local.get 1)))
           {functions} (func $main (export "main") (param i32) (result i32) {} (global.get $top)))"#,
        table.join(" "),
        if throws {
            format!("(block (try_table (catch_all 0) {call}))")
        } else {
            call.to_owned()
        },
    )
}

enum Leave {
    Return,
    TailCall(usize),
    Throw,
}

type Stack = Vec<String>;

#[derive(Default)]
struct Machine {
    stack: Stack,
    steps: u32,
    turn: bool,
    top: u32,
    slots: [u32; SLOTS as usize],
    live: BTreeMap<u32, (Stack, i64)>,
    at_peak: Vec<(Stack, i64)>,
    newest: u32,
    figures: BTreeMap<Stack, [i64; 7]>,
}

impl Machine {
    fn call(
        &mut self,
        functions: &[Vec<Statement>],
        function: usize,
        depth: u32,
    ) -> Result<(), Leave> {
        self.stack.push(format!("f{function}"));
        let left = self.run(functions, &functions[function], depth);
        self.stack.pop();
        match left {
            Err(Leave::TailCall(callee)) => self.call(functions, callee, depth - 1),
            Err(Leave::Throw) => left,
            _ => Ok(()),
        }
    }

    fn run(
        &mut self,
        functions: &[Vec<Statement>],
        block: &[Statement],
        depth: u32,
    ) -> Result<(), Leave> {
        for statement in block {
            self.steps += 1;
            match *statement {
                _ if self.steps >= MOST_STEPS => return Err(Leave::Throw),
                Statement::Allocate { slot, size } => self.allocate(slot, size),
                Statement::Reallocate { slot, size } => {
                    self.free(slot);
                    self.allocate(slot, size);
                }
                Statement::Free { slot } => self.free(slot),
                Statement::Call { .. } if depth == 0 => {}
                Statement::Call {
                    callee,
                    is_tail: true,
                    ..
                } => return Err(Leave::TailCall(callee)),
                Statement::Call { callee, .. } => self.call(functions, callee, depth - 1)?,
                Statement::Repeat(times, ref body) => {
                    (0..times).try_for_each(|_| self.run(functions, body, depth))?
                }
                Statement::Sometimes(ref body) => {
                    self.turn = !self.turn;
                    if self.turn {
                        self.run(functions, body, depth)?;
                    }
                }
                Statement::Catch(ref body) => match self.run(functions, body, depth) {
                    Err(Leave::Throw) => {}
                    other => other?,
                },
                Statement::Throw => return Err(Leave::Throw),
                Statement::Return => return Err(Leave::Return),
            }
        }
        Ok(())
    }

    fn add(&mut self, stack: &Stack, first_type: usize, values: &[i64]) {
        let figures = self.figures.entry(stack.clone()).or_default();
        figures[first_type..]
            .iter_mut()
            .zip(values)
            .for_each(|(sum, value)| *sum += value);
    }

    fn allocate(&mut self, slot: u32, size: u32) {
        (self.slots[slot as usize], self.newest) = (self.top, self.top);
        self.live
            .insert(self.top, (self.stack.clone(), size.into()));
        self.top += size;
        self.add(&self.stack.clone(), 0, &[1, size.into()]);
        if self.live.values().map(|block| block.1).sum::<i64>()
            > self.at_peak.iter().map(|block| block.1).sum()
        {
            self.at_peak = self.live.values().cloned().collect();
        }
    }

    fn free(&mut self, slot: u32) {
        let address = std::mem::take(&mut self.slots[slot as usize]);
        if let Some((stack, _)) = self.live.remove(&address) {
            self.add(&stack, 6, &[(address == self.newest).into()]);
        }
    }
}

/// What folding recursion must keep: each function, in the order in which it last occurs.
fn comparable(
    stacks: impl Iterator<Item = (Stack, [i64; 7])>,
    generator: &Generator,
) -> BTreeMap<Stack, [i64; 7]> {
    let mut sums = BTreeMap::<_, [i64; 7]>::new();
    for (mut stack, figures) in stacks {
        stack.retain(|name| {
            name[1..]
                .parse()
                .ok()
                .is_none_or(|function: usize| !generator.vanishes[function])
        });
        let is_last = |position: &usize| {
            !generator.recurses || !stack[position + 1..].contains(&stack[*position])
        };
        let key = (0..stack.len())
            .filter(is_last)
            .map(|position| stack[position].clone())
            .collect();
        sums.entry(key)
            .or_default()
            .iter_mut()
            .zip(figures)
            .for_each(|(sum, value)| *sum += value);
    }
    sums
}

/// The rewriter keeps more books for a host that can call back, and that shares the table.
fn run_in_own_host(text: &str, depth: u32, profile: &Path) -> wasmtime::Result<u32> {
    let (profiler, engine) = (Profiler::new(text, &Options::default())?, Engine::default());
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, ()));
    profiler.add_to_linker(&mut linker)?;
    let instance = linker.instantiate(&mut store, &Module::new(&engine, profiler.wasm())?)?;
    let result = instance
        .get_typed_func(&mut store, "main")?
        .call(&mut store, depth)?;
    profiler.profile(&mut store, instance)?.save(profile)?;
    Ok(result)
}

/// Returns how many stacks were compared.
fn check(seed: u64) -> usize {
    let mut random = StdRng::seed_from_u64(seed);
    let vanishes = (0..FUNCTIONS)
        .map(|_| seed & 4 != 0 && random.random_bool(0.4))
        .collect();
    let mut generator = Generator {
        random,
        recurses: seed & 1 != 0,
        throws: seed & 2 != 0,
        vanishes,
    };
    let functions: Vec<_> = (0..FUNCTIONS)
        .map(|function| generator.block(function, 0))
        .collect();

    let run_to_depth = |depth: u32| {
        let mut machine = Machine {
            stack: vec!["main".to_owned()],
            top: 1024,
            ..Machine::default()
        };
        _ = machine
            .call(&functions, 0, depth)
            .and_then(|()| machine.call(&functions, 1, depth));
        (machine.steps < MOST_STEPS).then_some((machine, depth))
    };
    let (mut machine, depth) = (0..10).rev().find_map(run_to_depth).unwrap();
    for (first_type, blocks) in [
        (2, machine.live.values().cloned().collect()),
        (4, machine.at_peak.clone()),
    ] {
        blocks
            .iter()
            .for_each(|(stack, size)| machine.add(stack, first_type, &[1, *size]));
    }

    let (scratch, text) = (Scratch::new(), module(&functions, generator.throws));
    scratch.write("random.wat", &text);
    let output = scratch.run(&format!("random.wat --invoke main({depth}) --no-cache"));
    assert_has(&output.stderr, &[&format!("Returned: {}\n", machine.top)]);
    let expected = comparable(machine.figures.into_iter(), &generator);
    assert_eq!(
        run_in_own_host(&text, depth, &scratch.path("hosted.pb.gz")).unwrap(),
        machine.top
    );
    for profile in ["random.pb.gz", "hosted.pb.gz"] {
        let profiled = scratch
            .stacks(profile)
            .all
            .into_iter()
            .map(|(frames, values)| {
                (
                    frames
                        .into_iter()
                        .rev()
                        .map(|frame| frame.function)
                        .collect(),
                    TYPES.map(|name| values[name]),
                )
            });
        assert_eq!(
            comparable(profiled, &generator),
            expected,
            "{profile}, seed {seed}:\n{text}"
        );
    }
    expected.len()
}

#[test]
fn random_programs_give_the_models_figures_for_every_stack() {
    let stacks: usize = (0..PROGRAMS).into_par_iter().map(check).sum();
    assert!(
        stacks > 5 * PROGRAMS as usize,
        "the programs reach only {stacks} stacks"
    );
}
