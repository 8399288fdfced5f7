//! The files that hold the rest of a module's DWARF, after a build with `-gsplit-dwarf`.
//!
//! The module keeps its line tables, and a *skeleton* of each unit that names a `.dwo` file. A
//! `.dwp` file packs many of those. Both kinds are core modules with custom sections alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gimli::{EndianSlice, LittleEndian, UnitRef};

use super::debug_file::{URL_SECTION, paths_for_url};
use super::format::MAX_MODULE_BYTES;
use super::layout::Layout;
use crate::files;

/// How gimli reads a section that is borrowed from a module.
pub type DwarfReader<'a> = EndianSlice<'a, LittleEndian>;

impl<'a> Layout<'a> {
    /// Hands the module's custom sections to gimli. One that is missing counts as empty.
    pub fn dwarf(&self) -> gimli::Result<gimli::Dwarf<DwarfReader<'a>>> {
        gimli::Dwarf::load(|section| Ok(self.dwarf_section(Some(section.name()))))
    }

    /// A section for gimli, which is empty if the module has none of that name.
    pub fn dwarf_section(&self, name: Option<&str>) -> DwarfReader<'a> {
        let contents = name.and_then(|name| self.custom_section(name));
        DwarfReader::new(contents.unwrap_or_default(), LittleEndian)
    }
}

/// The contents of the `given` files, and of each other file that may hold a split unit of the
/// module. None has been checked against it.
pub fn read_files(module_path: &Path, layout: &Layout, given: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    // A skeleton keeps its addresses in this section.
    if layout.custom_section(".debug_addr").is_none() {
        return Ok(Vec::new());
    }
    let mut contents = Vec::new();
    for path in given {
        let content = files::read(path, MAX_MODULE_BYTES);
        contents.push(content.with_context(|| format!("--debug-file {}", path.display()))?);
    }
    let mut paths = package_paths(module_path, layout);
    // Damaged DWARF is reported where it is used.
    paths.extend(object_paths(module_path, layout).unwrap_or_default());
    let found: BTreeSet<_> = paths
        .iter()
        .filter(|path| path.is_file())
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    for path in found {
        contents.extend(files::read(&path, MAX_MODULE_BYTES).ok());
    }
    Ok(contents)
}

/// A package is named after the module, or after the module's separate debug file.
fn package_paths(module_path: &Path, layout: &Layout) -> Vec<PathBuf> {
    let mut modules = vec![module_path.to_owned()];
    if let Some(url) = layout.text_section(URL_SECTION) {
        modules.extend(paths_for_url(module_path, url));
    }
    modules
        .iter()
        .flat_map(|path| [path.with_added_extension("dwp"), path.with_extension("dwp")])
        .collect()
}

fn object_paths(module_path: &Path, layout: &Layout) -> gimli::Result<Vec<PathBuf>> {
    let dwarf = layout.dwarf()?;
    let mut paths = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        paths.extend(object_paths_of(unit.unit_ref(&dwarf), module_path).unwrap_or_default());
    }
    Ok(paths)
}

/// Where the compiler wrote a unit's file, and where it lies if it was moved with the module.
fn object_paths_of(unit: UnitRef<DwarfReader>, module_path: &Path) -> Option<Vec<PathBuf>> {
    let name = unit.attr_string(unit.dwo_name().ok()??).ok()?;
    let name = name.to_string_lossy();
    let build_folder = unit.comp_dir.map(|folder| folder.to_string_lossy());
    let mut paths = vec![Path::new(&*build_folder.unwrap_or_default()).join(&*name)];
    paths.extend(paths_for_url(module_path, &name));
    Some(paths)
}
