//! The JavaScript that runs beside a rewritten module, in Node or in a page.
//!
//! Both hosts share the scripts that catch a module and connect it:
//!
//! | Script | Its job |
//! | --- | --- |
//! | `wire.cjs` | The formats' constants. [`javascript`] writes it, and `wire.d.cts` types it |
//! | `clock.cjs`, `records.cjs` | The times and the records of a recording |
//! | `intercept.cjs` | Catches each way of compiling and instantiating |
//! | `connect.cjs` | Gives one instance its hook, and hands its log to the host |
//! | `turns.cjs` | Keeps the events of several instances in order |
//!
//! Node starts from `preload.cjs`, and a page from `page.js`. Each says how the rest of its host
//! fits together.

use std::borrow::Cow;

use crate::bundle::bundle;
use crate::wire::javascript;

/// The script that Node loads first. It requires the others.
pub const PRELOAD_NAME: &str = "preload.cjs";

/// Loads [`PRELOAD_NAME`] from the temporary folder, if that is still there.
pub const NODE_STUB: &str = include_str!("stub.cjs");

pub struct Script {
    pub name: &'static str,
    pub content: Cow<'static, str>,
}

/// The script of that name in this folder.
macro_rules! script {
    ($name:literal) => {
        Script {
            name: $name,
            content: include_str!($name).into(),
        }
    };
}

/// The scripts that go into the temporary folder of a run under Node.
pub fn node_scripts() -> Vec<Script> {
    let mut scripts = shared_scripts();
    scripts.extend([
        script!("preload.cjs"),
        script!("rewrite.cjs"),
        script!("channel.cjs"),
        script!("log.cjs"),
        script!("own-logs.cjs"),
        script!("worker-logs.cjs"),
        script!("collector.cjs"),
        script!("collector-thread.cjs"),
    ]);
    scripts
}

/// The ES module that records in a page.
pub fn page_script() -> String {
    let mut scripts = shared_scripts();
    scripts.extend([script!("page-recorder.js"), script!("page.js")]);
    let contents: Vec<&str> = scripts.iter().map(|script| &*script.content).collect();
    bundle(&contents)
}

/// The scripts of both hosts, each after those that it uses.
fn shared_scripts() -> Vec<Script> {
    vec![
        Script {
            name: "wire.cjs",
            content: javascript::script().into(),
        },
        script!("clock.cjs"),
        script!("records.cjs"),
        script!("turns.cjs"),
        script!("connect.cjs"),
        script!("intercept.cjs"),
    ]
}

#[cfg(test)]
mod tests {
    use super::javascript;

    /// The word after `keywords`, on each line that starts with them.
    fn names_after<'a>(keywords: &str, source: &'a str) -> Vec<&'a str> {
        source
            .lines()
            .filter_map(|line| line.strip_prefix(keywords)?.split([' ', ':']).next())
            .collect()
    }

    #[test]
    fn the_declarations_list_the_constants_of_the_wire_script() {
        let declared = names_after("export const ", include_str!("wire.d.cts"));
        assert!(declared.contains(&"LOG_START"));
        assert_eq!(declared, names_after("const ", &javascript::script()));
    }
}
