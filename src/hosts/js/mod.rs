//! The JavaScript that runs beside a rewritten module, in Node or in a page.
//!
//! Both hosts share the scripts that catch a module and connect it:
//!
//! | Script | Its job |
//! | --- | --- |
//! | `wire.cjs` | The formats' constants. [`javascript`] writes it, and `wire.d.cts` types it |
//! | `clock.cjs`, `records.cjs` | The times and the records of a recording |
//! | `intercept.cjs` | Catches each way of compiling and instantiating |
//! | `questions.cjs` | Asks a running memprofile for the rewritten form of a module |
//! | `connect.cjs`, `imports.cjs` | Gives one instance its hook, and hands its log to the host |
//! | `tickets.cjs`, `shared-memories.cjs` | Keep the events of threads that share a memory in order |
//! | `log.cjs` | Sends a log that several threads read |
//! | `turns.cjs` | Keeps the events of several instances in order |
//! | `guests.cjs`, `notices.cjs` | Write marks and other notices into the instances' logs |
//! | `callers.cjs` | Tells a guest which JavaScript has called it |
//! | `frames.cjs`, `pacing.cjs` | Capture the engine's stack, and decide when |
//! | `scripts.cjs` | Sends the scripts on those stacks, with their source maps |
//! | `tables.cjs` | Makes calls through a guest's table show their callers too |
//! | `bindgen.cjs`, `embind.cjs`, `finalizers.cjs` | See objects being made, and finalizers run |
//!
//! Node starts from `preload.cjs`, and a page from `page.js` or `relayed-page.js`. Each says how the
//! rest of its host fits together.

use std::borrow::Cow;

use crate::bundle::bundle;
use crate::wire::javascript;

/// The script that Node loads first. It loads the others from the temporary folder, if that is still
/// there.
pub const STUB_NAME: &str = "stub.cjs";
pub const NODE_STUB: &str = include_str!("stub.cjs");

/// Where a script finds the package `memprofile`, from its own folder.
pub const PACKAGE_FOLDER: &str = "node_modules/memprofile";
/// The npm package, as an ES module.
pub const PACKAGE_MODULE: &str = include_str!("../../../npm/index.js");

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
        script!("stub.cjs"),
        script!("preload.cjs"),
        script!("wrap.cjs"),
        script!("rewrite.cjs"),
        script!("node-scripts.cjs"),
        script!("channel.cjs"),
        script!("own-logs.cjs"),
        script!("worker-logs.cjs"),
        script!("node-messages.cjs"),
        script!("thread-news.cjs"),
        script!("thread-logs.cjs"),
        script!("endings.cjs"),
        script!("measure.cjs"),
        script!("collector.cjs"),
        script!("collector-thread.cjs"),
        Script {
            name: "node_modules/memprofile/index.cjs",
            content: include_str!("../../../npm/index.cjs").into(),
        },
        Script {
            name: "node_modules/memprofile/wasi.js",
            content: include_str!("../../../npm/wasi.cjs").into(),
        },
        Script {
            name: "node_modules/memprofile/package.json",
            content: r#"{ "name": "memprofile", "main": "index.cjs" }"#.into(),
        },
    ]);
    scripts
}

/// The ES module that records in a page.
pub fn page_module() -> String {
    let exports = "export { download, markThroughFirstCopy as mark, recording, stream };";
    format!("{}\n{exports}\n", recording_page())
}

/// The script that records in a page or a worker that cannot import a module.
pub fn classic_page_script() -> String {
    in_own_scope(&recording_page())
}

/// The script that records through a development server. It is a valid module too.
pub fn relayed_page_script() -> String {
    in_own_scope(&bundle_for_page([script!("relayed-page.js")]))
}

fn recording_page() -> String {
    bundle_for_page([script!("page-download.js"), script!("page.js")])
}

fn bundle_for_page(last: impl IntoIterator<Item = Script>) -> String {
    let mut scripts = shared_scripts();
    scripts.extend([
        script!("page-scripts.js"),
        script!("page-threads.js"),
        script!("page-workers.js"),
        script!("page-recorder.js"),
    ]);
    scripts.extend(last);
    let contents: Vec<&str> = scripts.iter().map(|script| &*script.content).collect();
    bundle(&contents)
}

fn in_own_scope(code: &str) -> String {
    format!("(() => {{\n\"use strict\";\n{code}}})();\n")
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
        script!("questions.cjs"),
        script!("turns.cjs"),
        script!("notices.cjs"),
        script!("guests.cjs"),
        script!("frames.cjs"),
        script!("pacing.cjs"),
        script!("scripts.cjs"),
        script!("callers.cjs"),
        script!("tables.cjs"),
        script!("bindgen.cjs"),
        script!("embind.cjs"),
        script!("finalizers.cjs"),
        script!("imports.cjs"),
        script!("log.cjs"),
        script!("tickets.cjs"),
        script!("shared-memories.cjs"),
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
