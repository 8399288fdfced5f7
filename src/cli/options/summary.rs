//! The flags that `summary` and `diff` share.

use clap::Args;

use super::input::InputOptions;
use super::mark::MarkOptions;
use super::ranking::RankingOptions;
use super::report::ReportOptions;

#[derive(Args)]
pub struct SummaryOptions {
    #[command(flatten)]
    pub ranking: RankingOptions,
    #[command(flatten)]
    pub mark: MarkOptions,
    #[command(flatten)]
    pub report: ReportOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
}
