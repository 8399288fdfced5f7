//! Debug information that is kept apart from its module.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Layout, MAGIC, MAX_MODULE_BYTES};
use crate::diagnostic::Diagnostic;
use crate::files;

#[derive(Default)]
pub struct DebugFile {
    /// A module whose names and DWARF stand in for the profiled one's.
    pub module: Option<Vec<u8>>,
    pub source_map: Option<PathBuf>,
    /// Why the file that the module points to is not used.
    pub diagnostic: Option<Diagnostic>,
}

impl DebugFile {
    /// Takes the first of `given` that belongs to the module. With none given, follows the module's pointer.
    pub fn find(module: &Path, layout: &Layout, given: &[PathBuf]) -> Result<Self> {
        let mut fault = None;
        for path in given {
            match Self::read(path, layout)
                .with_context(|| format!("--debug-file {}", path.display()))
            {
                Ok(file) => return Ok(file),
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        if let Some(fault) = fault {
            return Err(fault);
        }
        let Some(url) = layout.text_section("external_debug_info") else {
            return Ok(Self::default());
        };
        let found = beside(module, url)
            .find(|path| path.is_file())
            .context("it was not found beside the module");
        Ok(found
            .and_then(|path| Self::read(&path, layout))
            .unwrap_or_else(|error| Self {
                diagnostic: Some(Diagnostic::DebugFileUnusable {
                    url: url.to_owned(),
                    cause: format!("{error:#}"),
                }),
                ..Self::default()
            }))
    }

    fn read(path: &Path, layout: &Layout) -> Result<Self> {
        let content = files::read(path, MAX_MODULE_BYTES)?;
        if !content.starts_with(MAGIC) {
            if encoding_rs::UTF_8
                .decode(&content)
                .0
                .trim_start()
                .starts_with('{')
            {
                return Ok(Self {
                    source_map: Some(path.to_owned()),
                    ..Self::default()
                });
            }
            bail!("this is neither a module nor a source map; pass the unstripped build");
        }
        let debug = Layout::read(&content)?;
        let ids = layout
            .custom_section("build_id")
            .zip(debug.custom_section("build_id"));
        let has_same_code = !debug.has_code() || debug.code() == layout.code();
        ensure!(
            has_same_code && ids.is_none_or(|(ours, theirs)| ours == theirs),
            "it belongs to another build; use the one that this module was stripped from"
        );
        Ok(Self {
            module: Some(content),
            ..Self::default()
        })
    }
}

/// The places that a URL in a module can mean.
pub fn beside(module: &Path, url: &str) -> impl Iterator<Item = PathBuf> {
    let last_part = url.rsplit(['/', '\\']).next().unwrap_or(url);
    [url.trim_start_matches("file://"), last_part]
        .map(|name| module.with_file_name(name))
        .into_iter()
}
