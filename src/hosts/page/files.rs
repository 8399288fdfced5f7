//! The files that go beside a module which has been rewritten for a page.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::files;
use crate::hosts::js;
use crate::module::Wasm;

/// Is in a folder of ours, and not in the npm package, which must never be written over.
const RECORDER_NAME: &str = "recorder.js";
/// A script that imports a module is a few lines that a toolchain has written.
const LARGEST_IMPORTER_BYTES: u64 = 1 << 20;

pub struct PageFile {
    pub path: PathBuf,
    pub content: String,
}

/// The script that records, as an ES module and as a classic script.
pub fn scripts(module: &Path) -> [PageFile; 2] {
    [
        PageFile {
            path: module.with_extension("memprofile.js"),
            content: js::page_module(),
        },
        PageFile {
            path: module.with_extension("memprofile.classic.js"),
            content: js::classic_page_script(),
        },
    ]
}

/// A package called `memprofile` that starts the recording, if a script imports the module.
///
/// Node or a bundler then looks for each of the module's imports as if it were a script. A package
/// beside the module satisfies that, and the imports keep the names that other hosts supply.
pub fn package_for_importer(original: &Path, rewritten: &Path) -> Vec<PageFile> {
    let folder = rewritten.with_file_name(js::PACKAGE_FOLDER);
    let is_installed = folder.exists() && !folder.join(RECORDER_NAME).exists();
    if is_installed || !(is_imported(original) || is_imported(rewritten)) {
        return Vec::new();
    }
    let manifest = r#"{ "name": "memprofile", "type": "module", "main": "index.js" }"#;
    let index = format!("import \"./{RECORDER_NAME}\";\n{}", js::PACKAGE_MODULE);
    let contents = [
        (RECORDER_NAME, js::page_module()),
        ("package.json", format!("{manifest}\n")),
        ("index.js", index),
    ];
    let in_folder = |(name, content)| PageFile {
        path: folder.join(name),
        content,
    };
    contents.into_iter().map(in_folder).collect()
}

/// Whether a script beside a module imports it, as wasm-pack's package for bundlers does.
fn is_imported(module: &Path) -> bool {
    let name = module.file_name().unwrap_or_default().to_string_lossy();
    let pattern = format!(r#"(from|import)\s*\(?["']\./{}["']"#, regex::escape(&name));
    let folder = Path::new(".").join(module).with_file_name("");
    let (Ok(import), Ok(entries)) = (Regex::new(&pattern), fs::read_dir(folder)) else {
        return false;
    };
    let paths = entries.filter_map(|entry| Some(entry.ok()?.path()));
    paths
        .filter(|path| Wasm::is_script(path) && path.is_file())
        .filter_map(|path| files::read(&path, LARGEST_IMPORTER_BYTES).ok())
        .any(|code| import.is_match(&String::from_utf8_lossy(&code)))
}
