//! One HTML file that works offline. The data goes in as JSON, and the scripts put it into the page
//! as text only.

mod data;
mod documents;

use super::json;
use crate::analysis::interactive::InteractiveReport;
use crate::bundle::bundle;

const SCRIPT_TAG: &str = r#"<script type="module">"#;
const DATA_TAG: &str = r#"<script id="data" type="application/json">"#;

const SCRIPTS: [&str; 14] = [
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("format.js"),
    include_str!("settings.js"),
    include_str!("metrics.js"),
    include_str!("frames.js"),
    include_str!("flame.js"),
    include_str!("timeline.js"),
    include_str!("sizes.js"),
    include_str!("columns.js"),
    include_str!("sites.js"),
    include_str!("documents.js"),
    include_str!("controls.js"),
    include_str!("main.js"),
];

/// The whole page, with its styles, its scripts and its data.
pub fn write(report: &InteractiveReport) -> String {
    let styles = concat!("<style>\n", include_str!("page.css"));
    let scripts = format!("{SCRIPT_TAG}\n{}", bundle(&SCRIPTS));
    // In a script element, only a `<` can start anything but text.
    let data = json::write_compact(&data::data(report)).replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a place to fill.
    include_str!("page.html")
        .replacen("<style>", styles, 1)
        .replacen(SCRIPT_TAG, &scripts, 1)
        .replacen(&format!("{DATA_TAG}{{}}"), &format!("{DATA_TAG}{data}"), 1)
}
