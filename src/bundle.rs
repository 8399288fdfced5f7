//! Joins the scripts that are compiled into memprofile, for places that can load only one file.

/// Joins scripts into one module. Each may use what those before it define, and has its imports on
/// single lines.
pub fn bundle(scripts: &[&str]) -> String {
    scripts
        .iter()
        .flat_map(|script| script.split_inclusive('\n'))
        .filter(|line| !line.starts_with("import ") && !line.starts_with("module.exports"))
        .collect()
}
