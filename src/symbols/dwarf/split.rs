//! The units of split DWARF, each found by the id that its skeleton has.

use std::sync::Arc;

use gimli::{DwarfPackage, DwoId};
use rustc_hash::FxHashMap;

use crate::module::{DwarfReader, Layout};

type Sections<'a> = gimli::Dwarf<DwarfReader<'a>>;

/// What a module's `.dwo` and `.dwp` files hold. A file that cannot be read holds nothing.
#[derive(Default)]
pub struct SplitUnits<'a> {
    packages: Vec<DwarfPackage<DwarfReader<'a>>>,
    objects: FxHashMap<DwoId, Layout<'a>>,
}

impl<'a> SplitUnits<'a> {
    pub fn new(module: &Layout<'a>) -> Self {
        let mut units = Self::default();
        for content in module.split_dwarf {
            let Ok(file) = Layout::read(content) else {
                continue;
            };
            if file.custom_section(".debug_cu_index").is_some() {
                units.packages.extend(package_in(&file).ok());
            } else if let Some(id) = id_of_object(&file) {
                units.objects.insert(id, file);
            }
        }
        units
    }

    /// The sections of one unit. The file of another build has other ids, and so is never found.
    pub fn find(&self, id: DwoId, module: &Sections<'a>) -> Option<Arc<Sections<'a>>> {
        let mut packages = self.packages.iter();
        if let Some(unit) = packages.find_map(|package| package.find_cu(id, module).ok()?) {
            return Some(Arc::new(unit));
        }
        let mut unit = sections_of_object(self.objects.get(&id)?).ok()?;
        unit.make_dwo(module);
        Some(Arc::new(unit))
    }
}

fn package_in<'a>(file: &Layout<'a>) -> gimli::Result<DwarfPackage<DwarfReader<'a>>> {
    DwarfPackage::load(
        |section| Ok(file.dwarf_section(section.dwo_name())),
        file.dwarf_section(None),
    )
}

fn sections_of_object<'a>(file: &Layout<'a>) -> gimli::Result<Sections<'a>> {
    gimli::Dwarf::load(|section| Ok(file.dwarf_section(section.dwo_name())))
}

fn id_of_object(file: &Layout) -> Option<DwoId> {
    let sections = sections_of_object(file).ok()?;
    let header = sections.units().next().ok()??;
    sections.unit(header).ok()?.dwo_id
}
