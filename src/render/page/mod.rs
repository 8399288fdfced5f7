//! One HTML file that works offline. The data goes in as JSON, and the scripts put it into the page as text only.

mod data;

pub use data::Page;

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

pub fn write(page: &Page) -> anyhow::Result<String> {
    // In a script element, only a `<` can start anything but text.
    let data = super::json::write_compact(&page.data()?).replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a place to fill.
    Ok(include_str!("page.html")
        .replacen("<style>", concat!("<style>\n", include_str!("page.css")), 1)
        .replacen(
            SCRIPT_TAG,
            &format!("{SCRIPT_TAG}\n{}", crate::bundle::bundle(&SCRIPTS)),
            1,
        )
        .replacen(&format!("{DATA_TAG}{{}}"), &format!("{DATA_TAG}{data}"), 1))
}
