//! One HTML file that works offline. The data goes in as JSON, and the scripts put it into the page
//! as text only.

mod data;
mod documents;
mod findings;
mod tables;

use std::io::{self, Write};

use super::json;
use crate::analysis::interactive::InteractiveReport;
use crate::bundle::bundle;

const SCRIPT_TAG: &str = r#"<script type="module">"#;
const DATA_TAG: &str = r#"<script id="data" type="application/json">"#;

const SCRIPTS: [&str; 25] = [
    include_str!("dom.js"),
    include_str!("cache.js"),
    include_str!("data.js"),
    include_str!("format.js"),
    include_str!("settings.js"),
    include_str!("metrics.js"),
    include_str!("search.js"),
    include_str!("tables.js"),
    include_str!("frames.js"),
    include_str!("zoom.js"),
    include_str!("tooltip.js"),
    include_str!("colours.js"),
    include_str!("flame.js"),
    include_str!("links.js"),
    include_str!("chart.js"),
    include_str!("bands.js"),
    include_str!("timeline.js"),
    include_str!("sizes.js"),
    include_str!("columns.js"),
    include_str!("source.js"),
    include_str!("sites.js"),
    include_str!("holders.js"),
    include_str!("documents.js"),
    include_str!("controls.js"),
    include_str!("main.js"),
];

/// The whole page, with its styles, its scripts and its data. In a comparison, `inputs` are what the
/// user has called the two profiles.
pub fn write(
    report: &InteractiveReport,
    inputs: Option<[&str; 2]>,
    writer: &mut dyn Write,
) -> io::Result<()> {
    let styles = concat!("<style>\n", include_str!("page.css"));
    let scripts = format!("{SCRIPT_TAG}\n{}", bundle(&SCRIPTS));
    let page = include_str!("page.html")
        .replacen("<style>", styles, 1)
        .replacen(SCRIPT_TAG, &scripts, 1);
    let (before_data, after_data) = page
        .split_once(&format!("{DATA_TAG}{{}}"))
        .expect("the page has a place for its data");
    write!(writer, "{before_data}{DATA_TAG}")?;
    json::write_compact(&data::data(report, inputs), writer)?;
    writer.write_all(after_data.as_bytes())
}
