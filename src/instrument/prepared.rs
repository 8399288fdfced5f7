//! The one way from a user's module to something that a host can run, through the cache.
//!
//! Hosts differ in what they run: wasmtime takes machine code, and the others take wasm. So a host
//! brings a [`Compiler`], and its code is cached in the same entry as the rest.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

use super::emit::OffsetMap;
use super::limits;
use super::manifest::Manifest;
use super::options::{Embedding, Options};
use super::rewrite::instrument;
use crate::cache::{self, Cache};
use crate::module::Original;
use crate::symbols::Symbolizer;

/// What the user chose about how modules are prepared, under any host.
#[derive(Clone, Debug, Default)]
pub struct Preparation {
    pub options: Options,
    /// Where names and lines may be found, apart from the module itself.
    pub debug_files: Vec<PathBuf>,
    pub cache: Option<Cache>,
    /// Where there are several modules, chooses those to profile.
    pub only: Option<Regex>,
    /// Whether a JavaScript host is to capture the stack of every call, whatever that costs.
    pub captures_all_callers: bool,
}

/// The `--only` that chooses the modules with these names, ready for a shell. None if there are none.
pub fn only_flag(names: impl Iterator<Item = String>) -> Option<String> {
    let names: Vec<_> = names.map(|name| regex::escape(&name)).collect();
    let pattern = names.join("|").replace('\'', r"\x27");
    (!names.is_empty()).then(|| format!("--only '(^|/)({pattern})$'"))
}

/// All that decides what the rewriter makes of a module.
#[derive(Clone, Copy)]
pub struct Rewriting<'a> {
    pub embedding: Embedding,
    pub options: &'a Options,
}

/// A module, with all that is needed to make sense of what its instances log.
pub struct Prepared {
    pub original: Arc<Original>,
    /// Empty for a module that was not rewritten.
    pub manifest: Manifest,
    offsets: Offsets,
}

enum Offsets {
    Ready(OffsetMap),
    /// Only a trap needs the map, and it is large.
    InCache(cache::Part),
}

/// A host's part in preparing a module.
pub trait Compiler {
    /// What the host runs.
    type Code;

    /// Tells apart compilers that cannot use each other's cached code.
    fn fingerprint(&self) -> u64;

    /// Is called before the module is rewritten, and refuses one that the host cannot run.
    fn admit(&self, original: &Original) -> Result<()>;

    /// `core` takes the place of the original's core module.
    fn compile(&self, original: &Original, core: Vec<u8>) -> Result<Self::Code>;

    fn save<'a>(&self, code: &'a Self::Code) -> Result<SavedCode<'a>>;

    /// Takes back what [`Self::save`] gave. `bytes` lies at the start of its file.
    fn load(&self, bytes: &cache::Part, details: &[u8]) -> Result<Self::Code>;
}

/// A compiler's code as the cache holds it.
pub struct SavedCode<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Anything else that the compiler needs in order to load it.
    pub details: Vec<u8>,
}

/// Leaves the compiling to someone else. The function does what [`Compiler::admit`] does.
pub(super) struct KeepAsWasm<'a>(pub &'a dyn Fn(&Original) -> Result<()>);

impl Compiler for KeepAsWasm<'_> {
    type Code = Vec<u8>;

    fn fingerprint(&self) -> u64 {
        0
    }

    fn admit(&self, original: &Original) -> Result<()> {
        self.0(original)
    }

    fn compile(&self, _: &Original, core: Vec<u8>) -> Result<Vec<u8>> {
        Ok(core)
    }

    fn save<'a>(&self, code: &'a Vec<u8>) -> Result<SavedCode<'a>> {
        Ok(SavedCode {
            bytes: code.into(),
            details: Vec::new(),
        })
    }

    fn load(&self, bytes: &cache::Part, _: &[u8]) -> Result<Vec<u8>> {
        Ok(bytes.read()?)
    }
}

/// Rewrites and compiles a module, or takes both from the cache. With no `rewriting`, the module
/// is compiled as it is.
pub fn prepare<C: Compiler>(
    original: &Arc<Original>,
    rewriting: Option<Rewriting>,
    compiler: &C,
    cache: Option<&Cache>,
) -> Result<(Prepared, C::Code)> {
    let Some(cache) = cache else {
        return build(original, rewriting, compiler);
    };
    // The cache is only an aid, so a fault in it is a miss, and a failure to store is ignored.
    let key = cache_key(original, rewriting, compiler)?;
    if let Ok(found) = load(cache, &key, original, compiler) {
        return Ok(found);
    }
    let (prepared, code) = build(original, rewriting, compiler)?;
    _ = store(cache, &key, &prepared, &code, compiler);
    Ok((prepared, code))
}

/// Whether the cache has an entry for what [`prepare`] would make.
pub fn is_cached(
    original: &Original,
    rewriting: Option<Rewriting>,
    compiler: &impl Compiler,
    cache: Option<&Cache>,
) -> Result<bool> {
    let key = cache_key(original, rewriting, compiler)?;
    Ok(cache.is_some_and(|cache| cache.has(&key)))
}

impl Prepared {
    /// For a module that was rewritten at another time, and whose traps are not seen.
    pub fn from_manifest(original: Arc<Original>, manifest: Manifest) -> Self {
        Self {
            original,
            manifest,
            offsets: Offsets::Ready(OffsetMap::default()),
        }
    }

    /// The way back from the rewritten module's code to the original's.
    pub fn offsets(&self) -> Result<Cow<'_, OffsetMap>> {
        Ok(match &self.offsets {
            Offsets::Ready(map) => Cow::Borrowed(map),
            Offsets::InCache(part) => Cow::Owned(postcard::from_bytes(&part.read()?)?),
        })
    }
}

fn build<C: Compiler>(
    original: &Arc<Original>,
    rewriting: Option<Rewriting>,
    compiler: &C,
) -> Result<(Prepared, C::Code)> {
    let layout = original.layout();
    let Some(Rewriting { embedding, options }) = rewriting else {
        let code = compiler.compile(original, layout.bytes.to_vec())?;
        let prepared = Prepared::from_manifest(Arc::clone(original), Manifest::default());
        return Ok((prepared, code));
    };
    let options = &options.for_module(original);
    compiler.admit(original)?;
    let symbolizer = Symbolizer::new(original);
    let is_inlined = |offset| symbolizer.is_inlined(offset);
    let rewritten = instrument(layout, embedding, options, &is_inlined)?;
    let (offsets, copied) = (&rewritten.offsets, &rewritten.copied);
    limits::check_rewritten(layout, &rewritten.bytes, offsets, copied, embedding)?;
    let Ok(code) = compiler.compile(original, rewritten.bytes) else {
        // Admitting a module does not compile it, so only this shows whose fault the failure is.
        compiler.compile(original, layout.bytes.to_vec())?;
        return Err(limits::not_compiled());
    };
    let prepared = Prepared {
        original: Arc::clone(original),
        manifest: rewritten.manifest,
        offsets: Offsets::Ready(rewritten.offsets),
    };
    Ok((prepared, code))
}

fn cache_key(
    original: &Original,
    rewriting: Option<Rewriting>,
    compiler: &impl Compiler,
) -> Result<cache::Key> {
    // A debug file's names and DWARF steer the rewriter. A source map does not.
    let debug_module = original
        .wasm()
        .debug_file()
        .and_then(|file| file.module.as_deref());
    let debug_hash = debug_module.map(|bytes| *blake3::hash(bytes).as_bytes());
    let split_dwarf = original.layout().split_dwarf.iter();
    let split_hashes: Vec<_> = split_dwarf
        .map(|file| *blake3::hash(file).as_bytes())
        .collect();
    let identity = (
        *original.hash().as_bytes(),
        debug_hash,
        split_hashes,
        rewriting.map(|it| (it.embedding, it.options.for_module(original))),
        compiler.fingerprint(),
    );
    Ok(cache::Key::new(&postcard::to_stdvec(&identity)?))
}

fn load<C: Compiler>(
    cache: &Cache,
    key: &cache::Key,
    original: &Arc<Original>,
    compiler: &C,
) -> Result<(Prepared, C::Code)> {
    let [code, details, manifest, offsets] = cache.load(key)?;
    let prepared = Prepared {
        original: Arc::clone(original),
        manifest: postcard::from_bytes(&manifest.read()?)?,
        offsets: Offsets::InCache(offsets),
    };
    Ok((prepared, compiler.load(&code, &details.read()?)?))
}

fn store<C: Compiler>(
    cache: &Cache,
    key: &cache::Key,
    prepared: &Prepared,
    code: &C::Code,
    compiler: &C,
) -> Result<()> {
    let saved = compiler.save(code)?;
    let manifest = postcard::to_stdvec(&prepared.manifest)?;
    let offsets = postcard::to_stdvec(&*prepared.offsets()?)?;
    cache.store(key, [&saved.bytes, &saved.details, &manifest, &offsets])
}
