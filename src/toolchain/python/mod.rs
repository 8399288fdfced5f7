//! CPython, as Pyodide and the builds for WASI have it. Stacks show the frames of the Python program.

mod frames;
mod line_table;
mod offsets;

use super::interface::{Interpreter, NamedFunction, Owner, Package, Toolchain, Unreadable};
use crate::module::Layout;
use frames::CPython;
use offsets::Offsets;

const EVALUATOR: &str = "_PyEval_EvalFrameDefault";
/// Only a build with pymalloc takes this as a value of `PYTHONMALLOC`.
const PYMALLOC_TEXT: &[u8] = b"pymalloc_debug";
const PACKAGE_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];
/// As in `/lib/python314.zip/os.py` and `/usr/local/lib/python3.14/os.py`.
const STANDARD_FOLDER: &str = "/lib/python3";

pub struct Python;

impl Toolchain for Python {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn interpreter(&self, layout: &Layout) -> Option<Result<Box<dyn Interpreter>, Unreadable>> {
        let mut named = layout.named_functions();
        let by_name = || Some(named.find(|&(_, name)| name == EVALUATOR)?.0);
        let evaluator = layout.export(EVALUATOR).or_else(by_name);
        // An extension module imports it.
        let evaluator = evaluator.filter(|&function| layout.body(function).is_some());
        let unreadable = |cause: &str| {
            Some(Err(Unreadable(format!(
                "stacks show no lines of Python, since {cause}"
            ))))
        };
        match (Offsets::find(layout), evaluator) {
            (None, None) => None,
            (None, Some(_)) => unreadable("this CPython is older than 3.13"),
            (Some(Err(cause)), _) => unreadable(&cause),
            (Some(Ok(_)), None) => unreadable(&format!(
                "no function is named {EVALUATOR}; use a build that has names"
            )),
            (Some(Ok(offsets)), Some(evaluator)) => Some(Ok(Box::new(CPython {
                evaluator,
                offsets,
                has_pymalloc: has_text(layout, PYMALLOC_TEXT),
            }))),
        }
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn package(&self, function: &NamedFunction, _symbol: &str) -> Option<Package> {
        let path = function.file;
        if let Some(name) = installed_package(path) {
            Some(Package::Named(name.to_owned()))
        } else if is_standard(path) {
            Some(Package::Standard)
        } else {
            // Pyodide gives these names to the code of `runPython` and of its console.
            let is_python = path.ends_with(".py") || ["/<exec>", "/<console>"].contains(&path);
            is_python.then_some(Package::Program)
        }
    }

    fn interprets(&self, path: &str) -> bool {
        self.owner_by_file("", path).is_some()
    }

    fn owner_by_file(&self, name: &str, path: &str) -> Option<Owner> {
        Some(
            match self.package(&NamedFunction { name, file: path }, name)? {
                Package::Program => Owner::User,
                Package::Standard | Package::Named(_) => Owner::Library,
            },
        )
    }
}

fn has_text(layout: &Layout, text: &[u8]) -> bool {
    let mut segments = layout.data_segments.iter();
    segments.any(|segment| memchr::memmem::find(segment.bytes, text).is_some())
}

fn installed_package(path: &str) -> Option<&str> {
    let (_, inside) = PACKAGE_FOLDERS.iter().find_map(|it| path.rsplit_once(it))?;
    inside.strip_suffix(".py")?.split('/').next()
}

/// Code that a library writes, as `dataclasses` does and Pyodide as it starts, lies in `<string>`.
fn is_standard(path: &str) -> bool {
    let is_in_library = path.contains(STANDARD_FOLDER) || path.starts_with("//Lib/");
    (is_in_library && path.ends_with(".py")) || path.starts_with("/<frozen ") || path == "/<string>"
}
