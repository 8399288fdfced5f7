//! Debug information that is kept apart from its module.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use wasmparser::Parser;

use super::component::CoreModule;
use super::format::{self, MAX_MODULE_BYTES};
use super::layout::Layout;
use crate::diagnostic::Diagnostic;
use crate::files;

/// The custom section in which a stripped module gives the URL of its debug file.
pub(super) const URL_SECTION: &str = "external_debug_info";
const BUILD_ID_SECTION: &str = "build_id";
const ANOTHER_BUILD: &str =
    "it belongs to another build; use the one that this module was stripped from";

/// What the search for a module's separate debug information found. At most one field is set.
#[derive(Default)]
pub struct DebugFile {
    /// A module whose names and DWARF stand in for those of the profiled one.
    pub module: Option<Vec<u8>>,
    /// The path of a source map, which has not been checked against the module.
    pub source_map: Option<PathBuf>,
    /// Why the file that the module points to is not used.
    pub diagnostic: Option<Diagnostic>,
}

impl DebugFile {
    /// Takes the first of the `given` files that belongs to the module, and fails if none does.
    /// With none given, follows the URL in the module, where a fault is only a warning.
    pub fn find(module_path: &Path, layout: &Layout, given: &[PathBuf]) -> Result<Self> {
        let mut first_error = None;
        for path in given {
            match Self::read(path, layout) {
                Ok(file) => return Ok(file),
                Err(error) => {
                    first_error
                        .get_or_insert(error.context(format!("--debug-file {}", path.display())));
                }
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(Self::named_by_module(module_path, layout)),
        }
    }

    fn named_by_module(module_path: &Path, layout: &Layout) -> Self {
        let Some(url) = layout.text_section(URL_SECTION) else {
            return Self::default();
        };
        match Self::read_url(module_path, url, layout) {
            Ok(file) => file,
            Err(error) => Self {
                diagnostic: Some(Diagnostic::DebugFileUnusable {
                    url: url.to_owned(),
                    cause: format!("{error:#}"),
                }),
                ..Self::default()
            },
        }
    }

    fn read_url(module_path: &Path, url: &str, layout: &Layout) -> Result<Self> {
        let path = paths_for_url(module_path, url)
            .into_iter()
            .find(|path| path.is_file())
            .context("it was not found beside the module")?;
        Self::read(&path, layout)
    }

    fn read(path: &Path, layout: &Layout) -> Result<Self> {
        let content = files::read(path, MAX_MODULE_BYTES)?;
        if format::is_binary(&content) {
            let content = core_module_in(content, layout)?;
            ensure!(
                is_same_build(layout, &Layout::read(&content)?),
                ANOTHER_BUILD
            );
            Ok(Self {
                module: Some(content),
                ..Self::default()
            })
        } else if starts_as_json_object(&content) {
            Ok(Self {
                source_map: Some(path.to_owned()),
                ..Self::default()
            })
        } else {
            bail!("this is neither a module nor a source map; pass the unstripped build")
        }
    }
}

/// A debug file itself, or the one of a component's modules that has the code of `module`.
fn core_module_in(content: Vec<u8>, module: &Layout) -> Result<Vec<u8>> {
    if !Parser::is_component(&content) {
        return Ok(content);
    }
    for core in CoreModule::all_in(&content, "")? {
        if Layout::read(&content[core.range.clone()])?.code() == module.code() {
            return Ok(content[core.range].to_vec());
        }
    }
    bail!(ANOTHER_BUILD)
}

/// Compares the code and the build ids. A debug file may leave out its code, and either module may
/// lack an id.
fn is_same_build(module: &Layout, debug: &Layout) -> bool {
    if debug.has_code() && debug.code() != module.code() {
        return false;
    }
    let module_id = module.custom_section(BUILD_ID_SECTION);
    let debug_id = debug.custom_section(BUILD_ID_SECTION);
    module_id.is_none() || debug_id.is_none() || module_id == debug_id
}

fn starts_as_json_object(content: &[u8]) -> bool {
    let (text, _, _) = encoding_rs::UTF_8.decode(content);
    text.trim_start().starts_with('{')
}

/// The files that a URL in a module can mean, best first: the URL as a path from the module's
/// folder, and then its last part alone in that folder.
pub fn paths_for_url(module_path: &Path, url: &str) -> [PathBuf; 2] {
    let whole_path = url.trim_start_matches("file://");
    let last_part = url.rsplit(['/', '\\']).next().unwrap_or(url);
    [
        module_path.with_file_name(whole_path),
        module_path.with_file_name(last_part),
    ]
}
