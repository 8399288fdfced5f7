//! A profile as a host sees it.

use std::fmt;
use std::path::Path;

use super::Error;
use crate::analysis::overview::Overview;
use crate::analysis::summary::{Row, Summary};
use crate::files::Destination;
use crate::profile::{self, ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, TEMP_OBJECTS};
use crate::render::{self, terminal};

/// How many sites a profile shows when it is displayed.
const ROWS: usize = 20;

/// What an instance allocated, by call stack. Displaying it gives the text of `memprofile summary`.
#[derive(Clone)]
pub struct Profile(pub(super) profile::Profile);

/// The figures of a whole profile, or of one site. Those that need frees are `None` where frees
/// cannot be seen, as with Go and wasm-gc.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figures {
    /// The bytes that successful allocations asked for.
    pub bytes: u64,
    /// How many allocations succeeded.
    pub count: u64,
    /// The bytes that have not been freed.
    pub live: Option<u64>,
    /// The bytes that were live when the instance's live bytes were highest.
    pub peak: Option<u64>,
    /// How many allocations were freed before the next one.
    pub temporary: Option<u64>,
}

/// A line of the guest's own code, with what it allocated, directly or through a library.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The readable name of the function.
    pub function: String,
    /// The source file, if the module has debug information.
    pub file: Option<String>,
    /// The line in that file, from 1.
    pub line: Option<u32>,
    /// What was allocated there.
    pub figures: Figures,
}

impl Profile {
    /// The sum over all sites.
    pub fn total(&self) -> Figures {
        self.figures(&self.0.totals())
    }

    /// The sites, with the one that allocated most bytes first.
    pub fn sites(&self) -> Vec<Site> {
        let summary = Summary::with_defaults(&self.0);
        summary.rows.iter().map(|row| self.site(row)).collect()
    }

    /// Reasons to think that the figures are incomplete. A test of a budget should require that
    /// there are none.
    pub fn warnings(&self) -> &[String] {
        self.0.run.as_ref().map_or(&[], |run| &run.doubts)
    }

    /// Writes gzipped pprof, which the `memprofile` command reads. An existing file is replaced
    /// atomically.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let destination = Destination::new(path.as_ref()).map_err(Error)?;
        self.0.save(&destination).map_err(Error)
    }

    fn site(&self, row: &Row) -> Site {
        let place = row.site;
        Site {
            function: place.function.to_owned(),
            file: (!place.file.is_empty()).then(|| place.file.to_owned()),
            line: (place.line > 0).then_some(place.line),
            figures: self.figures(&row.values),
        }
    }

    fn figures(&self, values: &[i64]) -> Figures {
        let value = |sample_type| Some(values[self.0.type_index(sample_type)?] as u64);
        Figures {
            bytes: value(ALLOC_SPACE).unwrap_or(0),
            count: value(ALLOC_OBJECTS).unwrap_or(0),
            live: value(INUSE_SPACE),
            peak: value(PEAK_SPACE),
            temporary: value(TEMP_OBJECTS),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let summary = Summary::with_defaults(&self.0);
        let document = render::summary::document(&Overview::new(&summary, ROWS));
        let options = terminal::Options {
            width: None,
            shows_warnings: true,
        };
        let text = terminal::write(&document, options);
        write!(f, "{}", anstream::adapter::strip_str(&text))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Profile")
            .field("total", &self.total())
            .field("warnings", &self.warnings())
            .finish_non_exhaustive()
    }
}
