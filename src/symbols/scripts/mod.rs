//! Turns a position in a script that JavaScript has run into a file and a line of its source.
//!
//! A source map leads from a bundle or from compiled TypeScript back to the files that were
//! written. Each file is library code if it comes from a package, or if a toolchain wrote it as
//! glue.

mod paths;

use sourcemap::{DecodedMap, SourceMap};

use super::frame::{Frame, SCRIPT_LIBRARY_TAG, SCRIPT_TAG};
use crate::diagnostic::ScriptNote;
use crate::toolchain;

/// The name of a function that has none, and of a script's top level.
const ANONYMOUS: &str = "[anonymous]";
/// The one form of an inline map that the decoder takes.
const INLINE_MAP_START: &str = "data:application/json;base64,";
/// A name that only memprofile's own script for pages holds.
const OWN_SCRIPT_MARK: &str = "memprofile.intercepted";

/// A script as its host has found it. Any text that the host could not get is empty.
pub struct ScriptText<'a> {
    /// Its path or its URL.
    pub name: &'a str,
    pub code: &'a str,
    /// What the map's sources are relative to.
    pub map_url: &'a str,
    /// JSON, or a `data:` URL.
    pub map: &'a str,
    /// Whether the engine has run other code than `code`.
    pub is_transformed: bool,
}

pub struct Script {
    file: SourceFile,
    map: Option<Map>,
    /// Why its lines may be wrong.
    doubt: Option<ScriptNote>,
}

struct SourceFile {
    path: String,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    User,
    Package,
    Glue,
}

struct Map {
    tokens: SourceMap,
    /// By the numbers that the tokens use.
    sources: Vec<SourceFile>,
}

impl Script {
    pub fn new(text: &ScriptText) -> Self {
        let file = SourceFile::new(paths::of_script(text.name), text.code);
        let script = file.path.clone();
        let (map, doubt) = if text.map.is_empty() {
            let doubt = ScriptNote::Transformed { script };
            (None, text.is_transformed.then_some(doubt))
        } else {
            match decode(text.map) {
                Ok(tokens) => (Some(Map::new(tokens, text)), None),
                Err(error) => {
                    let cause = error.to_string();
                    (None, Some(ScriptNote::MapUnusable { script, cause }))
                }
            }
        };
        Self { file, map, doubt }
    }

    /// The frame of a function at a position. The line and the column count from one.
    pub fn frame(&self, function: &str, line: u32, column: u32) -> Frame<'_> {
        let Some(map) = &self.map else {
            return script_frame(function, &self.file.path, line, self.file.origin);
        };
        match map.look_up(line, column) {
            Some((source, line)) => script_frame(function, &source.path, line, source.origin),
            // Code that comes from no source is the bundler's or the compiler's own.
            None => script_frame(function, &self.file.path, 0, Origin::Glue),
        }
    }

    /// The frame of a function whose script is not known.
    pub fn frame_without_script(function: &str) -> Frame<'static> {
        script_frame(function, "", 0, Origin::Package)
    }

    /// Why the script's lines may be wrong, if they may.
    pub fn doubt(&self) -> Option<&ScriptNote> {
        self.doubt.as_ref()
    }

    /// Its path, if it counts as glue as a whole. It may be a bundle with the user's code in it too.
    pub fn path_if_all_glue(&self) -> Option<&str> {
        let is_all_glue = self.map.is_none() && self.file.origin == Origin::Glue;
        is_all_glue.then_some(&self.file.path)
    }
}

fn script_frame<'a>(function: &str, file: &'a str, line: u32, origin: Origin) -> Frame<'a> {
    let name = if function.is_empty() {
        ANONYMOUS
    } else {
        function
    };
    let tag = match origin {
        Origin::User => SCRIPT_TAG,
        Origin::Package | Origin::Glue => SCRIPT_LIBRARY_TAG,
    };
    Frame {
        symbol: format!("{name}{tag}").into(),
        file,
        line,
    }
}

impl SourceFile {
    fn new(path: String, code: &str) -> Self {
        let origin = if paths::is_in_package(&path) {
            Origin::Package
        } else if is_glue(&path, code) {
            Origin::Glue
        } else {
            Origin::User
        };
        Self { path, origin }
    }
}

fn is_glue(path: &str, code: &str) -> bool {
    let mut toolchains = toolchain::ALL.iter();
    code.contains(OWN_SCRIPT_MARK) || toolchains.any(|toolchain| toolchain.is_glue(path, code))
}

impl Map {
    fn new(mut tokens: SourceMap, text: &ScriptText) -> Self {
        let count = tokens.get_source_count();
        // A script that has one source holds all that this does.
        let unlisted_code = if count == 1 { text.code } else { "" };
        let mut sources = Vec::new();
        for index in 0..count {
            let path = paths::of_source(tokens.get_source(index).unwrap_or_default(), text.map_url);
            let code = tokens.get_source_contents(index).unwrap_or(unlisted_code);
            sources.push(SourceFile::new(path, code));
            tokens.set_source_contents(index, None);
        }
        for &ignored in tokens.ignore_list() {
            if let Some(source) = sources.get_mut(ignored as usize) {
                source.origin = Origin::Package;
            }
        }
        Self { tokens, sources }
    }

    /// All lines and columns count from one.
    fn look_up(&self, line: u32, column: u32) -> Option<(&SourceFile, u32)> {
        let (line, column) = (line.checked_sub(1)?, column.saturating_sub(1));
        let token = self.tokens.lookup_token(line, column)?;
        let source = self.sources.get(token.get_src_id() as usize)?;
        // The nearest token may lie on an earlier line, which says nothing of this one.
        (token.get_dst_line() == line).then(|| (source, token.get_src_line().saturating_add(1)))
    }
}

fn decode(map: &str) -> sourcemap::Result<SourceMap> {
    let inline = map.strip_prefix("data:");
    let decoded = match inline.and_then(|url| url.split_once(";base64,")) {
        Some((_, base64)) => sourcemap::decode_data_url(&format!("{INLINE_MAP_START}{base64}"))?,
        None => sourcemap::decode_slice(map.as_bytes())?,
    };
    match decoded {
        DecodedMap::Regular(map) => Ok(map),
        DecodedMap::Index(sections) => sections.flatten(),
        DecodedMap::Hermes(map) => Ok((*map).clone()),
    }
}
