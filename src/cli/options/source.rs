//! The flags that say where source files are.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::symbols::Sources;

#[derive(Args)]
#[command(next_help_heading = "Source lines")]
pub struct SourceOptions {
    /// Look for source files in this folder too
    #[arg(long = "source", value_name = "DIR")]
    source_folders: Vec<PathBuf>,
    /// Show no source lines
    #[arg(long, conflicts_with = "source_folders")]
    no_source: bool,
}

impl SourceOptions {
    /// The named folders, the current one, and the one that `input` lies in.
    pub fn sources(&self, input: &Path) -> Result<Sources> {
        if self.no_source {
            return Ok(Sources::default());
        }
        for folder in &self.source_folders {
            ensure!(
                folder.is_dir(),
                "--source {}: there is no such folder; name one that exists",
                folder.display()
            );
        }
        let mut nearby = vec![PathBuf::from(".")];
        if let Some(folder) = input.parent() {
            nearby.push(folder.to_owned());
        }
        Ok(Sources {
            named: self.source_folders.clone(),
            nearby,
        })
    }
}
