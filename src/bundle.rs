//! Joins the scripts that are compiled into memprofile, for places that can load only one file.

use std::sync::LazyLock;

use regex::Regex;

/// What ties a script to the others. Each starts a line, and may run over several.
static LINKS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?mx) ^ (?:
          import \x20 [^;]* ;
        | const \x20 \{ [^;]* = [\x20\n]+ require\("\./ [^;]* ;
        | export \x20 \{ [^;]* ;
        | module\.exports \x20 [^;]* ;
        | /\*\* \x20 @import \x20 [^*]* \*/
    ) \n"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Joins ES and CommonJS modules into one ES module, by dropping their imports and their lists of
/// exports.
///
/// The scripts then share one scope. So each must come after those that it uses, import names
/// without renaming them, and declare no top-level name that another does.
pub fn bundle(scripts: &[&str]) -> String {
    let unlinked: Vec<_> = scripts
        .iter()
        .map(|script| LINKS.replace_all(script, ""))
        .collect();
    unlinked.join("\n")
}

#[cfg(test)]
mod tests {
    use super::bundle;

    #[test]
    fn links_between_scripts_are_dropped_and_the_rest_stays() {
        let common_js = "const { a } = b;\n\
                         const {\n  c,\n  d,\n} = require(\"./c.cjs\");\n\
                         /** @import { C } from \"./c.cjs\" */\n\
                         module.exports = {\n  a,\n};\n";
        let es = "import {\n  a,\n} from \"./a.cjs\";\n\
                  important();\n\
                  export const e = a;\n";
        assert_eq!(
            bundle(&[common_js, es]),
            "const { a } = b;\n\nimportant();\nexport const e = a;\n"
        );
    }
}
