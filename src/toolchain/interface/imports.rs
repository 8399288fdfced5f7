//! What the functions that a runtime imports may ask of their host.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::{Caller, Memory, Result, format_err};

const LONGEST_UNPRINTED_LINE: usize = 4096;
/// The UTF-16 code units that are the first half of a character.
const HIGH_SURROGATES: Range<u16> = 0xd800..0xdc00;

/// The two names by which a module imports a function.
#[derive(Clone, Copy)]
pub struct ImportName {
    pub module: &'static str,
    pub name: &'static str,
}

/// An import of [`add_imports`](crate::toolchain::add_imports) that allocates in the guest.
#[derive(Clone, Copy)]
pub struct AllocatingImport {
    pub import: ImportName,
    /// The export that it calls to allocate.
    pub export: &'static str,
}

/// The data of a store in which the toolchains' imports can be called.
pub trait ImportHost: 'static {
    fn process(&mut self) -> &mut GuestProcess;
}

/// Takes what a guest prints. The guest has no way to learn that printing failed.
pub trait Printer: Send + Sync {
    fn stdout(&self, text: &str);

    fn stderr(&self, text: &str);
}

/// What an operating system would give a guest that does not use WASI.
pub struct GuestProcess {
    /// Starting with `argv[0]`.
    pub arguments: Vec<String>,
    /// The name and the value of each variable.
    pub environment: Vec<(String, String)>,
    pub random: StdRng,
    pub printer: Box<dyn Printer>,
    /// What has been printed since the last flush, in UTF-16.
    unprinted_line: Vec<u16>,
}

impl GuestProcess {
    pub fn new(
        arguments: Vec<String>,
        environment: Vec<(String, String)>,
        seed: u64,
        printer: Box<dyn Printer>,
    ) -> Self {
        Self {
            arguments,
            environment,
            random: StdRng::seed_from_u64(seed),
            printer,
            unprinted_line: Vec::new(),
        }
    }

    /// Adds one UTF-16 code unit to standard output, which is passed on a line at a time.
    pub fn print_code_unit(&mut self, unit: u16) {
        self.unprinted_line.push(unit);
        let starts_a_pair = HIGH_SURROGATES.contains(&unit);
        let is_full = self.unprinted_line.len() >= LONGEST_UNPRINTED_LINE && !starts_a_pair;
        if unit == u16::from(b'\n') || is_full {
            self.flush();
        }
    }

    /// Passes on a line that has not been ended.
    pub fn flush(&mut self) {
        if !self.unprinted_line.is_empty() {
            self.printer
                .stdout(&String::from_utf16_lossy(&self.unprinted_line));
            self.unprinted_line.clear();
        }
    }

    /// The value of an environment variable.
    pub fn variable(&self, wanted: &str) -> Option<String> {
        let (_, value) = self.environment.iter().find(|(name, _)| name == wanted)?;
        Some(value.clone())
    }

    pub fn set_variable(&mut self, name: String, value: String) {
        self.remove_variable(&name);
        self.environment.push((name, value));
    }

    pub fn remove_variable(&mut self, unwanted: &str) {
        self.environment.retain(|(name, _)| name != unwanted);
    }
}

/// The memory that the calling guest exports as `memory`.
pub fn exported_memory<T>(guest: &mut Caller<T>) -> Result<Memory> {
    guest
        .get_export("memory")
        .and_then(|export| export.into_memory())
        .ok_or_else(|| format_err!("it exports no memory"))
}

/// Whole milliseconds since 1970, as JavaScript's `Date.now` gives them.
pub fn unix_millis() -> f64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as f64
}

/// Milliseconds since the first call, for JavaScript's `performance.now`.
pub fn elapsed_millis() -> f64 {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    STARTED.elapsed().as_secs_f64() * 1000.0
}
