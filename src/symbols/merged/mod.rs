//! Finds the calls of a function that an optimiser has merged into another with the same code.
//!
//! The function that is kept is the *survivor*, and one that is dropped is its *twin*. A module
//! keeps no trace of a twin, but the line of each call of it is still known, and the source says
//! what that line calls:
//!
//! ```text
//! the module:  call $make_apple     at main.rs:23
//! main.rs:23:  make_pear();
//! ```
//!
//! A line can also reach a function that it does not name, through a macro, an operator or a
//! pointer. So a twin is believed only if all of these hold:
//!
//! - the survivor is one of the user's, and of a kind that is called by name;
//! - the survivor's definition is where the module says, so the source is that of this build;
//! - the line makes just one call of a function that the source defines and the module lacks;
//! - that function is as long as the survivor, and does not call it.

mod source_text;

use std::cell::OnceCell;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::demangle::demangle;
use super::frame::Frame;
use super::ownership::is_library;
use super::sources::Sources;
use crate::module::{Layout, Original};
use crate::toolchain::{self, without_return_type};
use source_text::{Definition, WrittenCall, calls_in, definitions, has_word, is_in_scope};

/// How many files of one folder are searched for a twin.
const MOST_NEIGHBOURS: usize = 64;

/// A function that the source calls, and that the module has only as the code of another.
#[derive(Clone)]
pub struct Twin {
    /// As the call writes it.
    pub name: String,
    /// The survivor's readable name.
    pub survivor: String,
    file: String,
    first_line: u32,
    /// The survivor's first line, if the two have equally many.
    survivors_first_line: Option<u32>,
}

impl Twin {
    /// Turns the frames at an instruction of the survivor into those of the twin.
    pub fn take_over<'a>(&'a self, frames: &mut Vec<Frame<'a>>) {
        let survivors_line = frames.pop().map_or(0, |frame| frame.line);
        let lines_down = self
            .survivors_first_line
            .and_then(|first| survivors_line.checked_sub(first));
        frames.push(Frame {
            symbol: self.name.as_str().into(),
            file: &self.file,
            line: self.first_line.saturating_add(lines_down.unwrap_or(0)),
        });
    }
}

/// Looks for twins, and keeps the source files that it has read.
pub struct TwinSearch<'a> {
    layout: &'a Layout<'a>,
    sources: Sources,
    texts: FxHashMap<String, Option<Rc<str>>>,
    /// The paths of the module's functions, without their parameters.
    function_paths: OnceCell<Vec<String>>,
}

impl<'a> TwinSearch<'a> {
    pub fn new(original: &'a Original) -> Self {
        Self {
            layout: original.layout(),
            sources: Sources::around(original),
            texts: FxHashMap::default(),
            function_paths: OnceCell::new(),
        }
    }

    /// The twin that the line of `caller` means, where the module calls `callee`. The line of
    /// `callee` is any of its own.
    pub fn find(&mut self, caller: &Frame, callee: &Frame) -> Option<Twin> {
        let pattern = definition_pattern(caller.file)?;
        let callers_text = self.text_of(caller)?;
        let line = callers_text
            .lines()
            .nth(caller.line.checked_sub(1)? as usize)?;
        let survivor = demangle(&callee.symbol).into_owned();
        let path = path_of(&survivor);
        let name = name_in_calls(&path)?;
        let calls = calls_that_may_be_of_twin(line, &path, name)?;

        let survivors_text = self.text_of(callee)?;
        let kept = definitions(&survivors_text, pattern, name)
            .into_iter()
            .find(|kept| (kept.first_line..=kept.last_line).contains(&callee.line))?;

        let mut twins = Vec::new();
        for file in self.files_near([callee.file, caller.file]) {
            let Some(text) = self.text(&file) else {
                continue;
            };
            for &call in &calls {
                for dropped in definitions_of_call(call, &file, &text, pattern) {
                    let calls_survivor = call.name != name && has_word(dropped.body, name);
                    let is_survivor = file == callee.file && dropped.first_line == kept.first_line;
                    if is_survivor {
                        return None;
                    }
                    if dropped.has_shape_of(&kept) && !calls_survivor && !self.is_in_module(call) {
                        twins.push(twin_of(call, &dropped, &file, &survivor, &kept));
                    }
                }
            }
        }
        twins.pop().filter(|_| twins.is_empty())
    }

    /// None for a frame that is not the user's.
    fn text_of(&mut self, frame: &Frame) -> Option<Rc<str>> {
        if is_library(&frame.symbol, frame.file, &[]) {
            return None;
        }
        self.text(frame.file)
    }

    fn text(&mut self, file: &str) -> Option<Rc<str>> {
        if !self.texts.contains_key(file) {
            let text = self
                .sources
                .lines(file)
                .map(|lines| lines.join("\n").into());
            self.texts.insert(file.to_owned(), text);
        }
        self.texts[file].clone()
    }

    /// The files, and the others in their folders, each once and spelled as they are.
    fn files_near(&self, files: [&str; 2]) -> Vec<String> {
        let mut near = files.map(str::to_owned).to_vec();
        for file in files {
            let found = self.sources.find(file);
            let folder = found.map(|path| Path::new(".").join(path).with_file_name(""));
            let Some(entries) = folder.and_then(|folder| fs::read_dir(folder).ok()) else {
                continue;
            };
            let mut neighbours: Vec<_> = entries
                .filter_map(|entry| Some(Path::new(file).with_file_name(entry.ok()?.file_name())))
                .map(|path| path.to_string_lossy().into_owned())
                .filter(|path| definition_pattern(path) == definition_pattern(file))
                .collect();
            neighbours.sort();
            near.extend(neighbours.into_iter().take(MOST_NEIGHBOURS));
        }
        near.sort();
        near.dedup();
        near
    }

    fn is_in_module(&self, call: WrittenCall) -> bool {
        let paths = self.function_paths.get_or_init(|| {
            let symbols = self.layout.named_functions();
            symbols.map(|(_, name)| path_of(&demangle(name))).collect()
        });
        paths.iter().any(|path| is_call_of(call, path))
    }
}

fn twin_of(
    call: WrittenCall,
    dropped: &Definition,
    file: &str,
    survivor: &str,
    kept: &Definition,
) -> Twin {
    let has_equal_lines =
        dropped.last_line - dropped.first_line == kept.last_line - kept.first_line;
    Twin {
        name: match call.scope {
            Some(scope) => format!("{scope}::{}", call.name),
            None => call.name.to_owned(),
        },
        survivor: survivor.to_owned(),
        file: file.to_owned(),
        first_line: dropped.first_line,
        survivors_first_line: has_equal_lines.then_some(kept.first_line),
    }
}

fn definition_pattern(file: &str) -> Option<&'static str> {
    let (_, extension) = file.rsplit_once('.')?;
    toolchain::ALL
        .iter()
        .filter(|toolchain| toolchain.source_extensions().contains(&extension))
        .find_map(|toolchain| toolchain.definition_pattern())
}

/// A readable name without its return type, type arguments and parameters.
fn path_of(name: &str) -> String {
    if name.contains(" as ") || name.contains("impl ") {
        return name.to_owned();
    }
    let name = name.replace("(anonymous namespace)::", "");
    let name = without_return_type(&name);
    let path = name.split('(').next().unwrap_or(name);
    // Rust writes a method as `<app::Row>::new`.
    let path = path
        .strip_prefix('<')
        .unwrap_or(path)
        .replacen(">::", "::", 1);
    let path = path.split('<').next().unwrap_or(&path);
    path.trim_end_matches(':').to_owned()
}

/// The last part of a path. None for what is called without being named: a trait's method, an
/// operator, a closure, a constructor or a destructor.
fn name_in_calls(path: &str) -> Option<&str> {
    let mut parts = path.rsplit("::");
    let name = parts.next()?;
    let is_constructor = parts.next() == Some(name);
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    (path.chars().all(is_plain) && !name.starts_with("operator") && !is_constructor).then_some(name)
}

fn is_call_of(call: WrittenCall, path: &str) -> bool {
    path.rsplit("::").next() == Some(call.name)
        && call.scope.is_none_or(|scope| has_word(path, scope))
}

/// The calls on a line. None if the line may well mean the function at `path`, whose last part is
/// `name`.
fn calls_that_may_be_of_twin<'l>(
    line: &'l str,
    path: &str,
    name: &str,
) -> Option<Vec<WrittenCall<'l>>> {
    let mut calls = calls_in(line);
    calls.dedup();
    let is_macro = |call: &WrittenCall| !call.name.contains(char::is_lowercase);
    let is_called = calls.iter().any(|&call| is_call_of(call, path));
    let is_passed = has_word(line, name) && calls.iter().all(|call| call.name != name);
    if is_called || is_passed || calls.is_empty() || calls.iter().any(is_macro) {
        return None;
    }
    Some(calls)
}

fn definitions_of_call<'t>(
    call: WrittenCall,
    file: &str,
    text: &'t str,
    pattern: &str,
) -> Vec<Definition<'t>> {
    let mut found = definitions(text, pattern, call.name);
    // A file is a module of its name.
    if let Some(scope) = call.scope
        && Path::new(file).file_stem().is_none_or(|stem| stem != scope)
    {
        found.retain(|definition| is_in_scope(text, definition, scope));
    }
    found
}
