//! The paths by which a profile knows scripts and their sources.
//!
//! A file on disk has its whole path. One from a server has the path below the server's root, which
//! for a development server is the path in the project.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

/// How Vite serves a file from outside the project.
const OUTSIDE_ROOT: &str = "@fs/";

/// Matches a package's folder, a package with its version as public servers name it, and the parts
/// of Vite and webpack that run in the page.
static IN_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|/)node_modules/|^[^/].*\w@\d+\.\d[^/]*/|^@vite/|^webpack/(runtime|bootstrap)")
        .expect("the pattern is valid")
});

/// `name` is a path or a URL.
pub fn of_script(name: &str) -> String {
    Url::parse(name).map_or_else(|_| name.to_owned(), |url| of_url(&url))
}

/// `source` is as a map lists it, and `map_url` is a path or a URL.
pub fn of_source(source: &str, map_url: &str) -> String {
    let base = Url::parse(map_url).or_else(|_| Url::from_file_path(map_url));
    match base.map(|base| base.join(source)) {
        Ok(Ok(url)) => of_url(&url),
        _ => of_script(source),
    }
}

pub fn is_in_package(path: &str) -> bool {
    IN_PACKAGE.is_match(path)
}

fn of_url(url: &Url) -> String {
    // Such a URL holds the code itself, or a number that differs in every run.
    if url.cannot_be_a_base() {
        return format!("[{}]", url.scheme());
    }
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    if url.scheme() == "file" {
        return path.into_owned();
    }
    let below_root = path.trim_start_matches('/');
    match below_root.strip_prefix(OUTSIDE_ROOT) {
        Some(absolute) => format!("/{absolute}"),
        None if path.ends_with('/') => format!("{below_root}index.html"),
        None => below_root.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_gets_the_path_that_its_author_knows() {
        for (source, map_url, path) in [
            ("../src/a.ts", "/app/dist/a.js.map", "/app/src/a.ts"),
            ("a b.ts", "file:///my%20app/a.js", "/my app/a b.ts"),
            ("/app/a.ts", "/app/a.ts", "/app/a.ts"),
            ("a.ts", "http://localhost:5173/src/a.ts?t=1", "src/a.ts"),
            ("../../src/a.ts", "https://a.test/assets/a.js", "src/a.ts"),
            ("a.js", "http://localhost/@fs/lib/a.js", "/lib/a.js"),
            ("webpack://app/./src/a.ts", "/app/a.js", "src/a.ts"),
            ("", "http://localhost/", "index.html"),
            ("a.ts", "evalmachine.<anonymous>", "a.ts"),
        ] {
            assert_eq!(of_source(source, map_url), path);
        }
        assert_eq!(of_script("blob:http://localhost/12-34"), "[blob]");
    }

    #[test]
    fn packages_are_told_from_the_users_files() {
        for (path, is_package) in [
            ("/app/node_modules/a/index.js", true),
            ("node_modules/.vite/deps/a.js", true),
            ("npm/sql.js@1.13.0/dist/sql-wasm.js", true),
            ("@vite/client", true),
            ("/builds/app@1.2.0/src/a.js", false),
            ("src/my_node_modules/a.js", false),
        ] {
            assert_eq!(is_in_package(path), is_package, "{path}");
        }
    }
}
