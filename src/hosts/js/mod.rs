//! The JavaScript that runs beside a rewritten module, in Node or in a page.

use std::borrow::Cow;

use crate::bundle::bundle;

/// The script that Node loads first. It requires the others.
pub const PRELOAD_NAME: &str = "preload.cjs";

/// Loads [`PRELOAD_NAME`] from the temporary folder, if that is still there.
pub const NODE_STUB: &str = include_str!("stub.cjs");

pub struct Script {
    pub name: &'static str,
    pub content: Cow<'static, str>,
}

/// The scripts that go into the temporary folder of a run under Node.
pub fn node_scripts() -> Vec<Script> {
    let script = |name, content: &'static str| Script {
        name,
        content: content.into(),
    };
    vec![
        script(PRELOAD_NAME, include_str!("preload.cjs")),
        script("logs.cjs", include_str!("logs.cjs")),
        script("intercept.cjs", include_str!("intercept.cjs")),
        script("spool.cjs", include_str!("spool.cjs")),
        script("collector.cjs", include_str!("collector.cjs")),
    ]
}

/// The ES module that records in a page.
pub fn page_script() -> String {
    bundle(&[include_str!("intercept.cjs"), include_str!("page.js")])
}
