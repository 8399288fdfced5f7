//! The flags of a command that ranks sites.

use clap::Args;

use super::sites::SiteOptions;
use crate::analysis::{Grouping, ViewSettings};

#[derive(Args)]
#[command(next_help_heading = "Ranking")]
pub struct RankingOptions {
    /// Rank by bytes, count, live, peak, max, lifetime, temp or any pprof type
    #[arg(long, value_name = "METRIC")]
    sort: Option<String>,
    /// What one row is
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    #[command(flatten)]
    sites: SiteOptions,
}

impl RankingOptions {
    /// `usual_grouping` applies without `--by`.
    pub fn settings(&self, usual_grouping: Grouping) -> ViewSettings {
        ViewSettings {
            rules: self.sites.rules(),
            sort: self.sort.clone(),
            by: self.by.unwrap_or(usual_grouping),
        }
    }
}
