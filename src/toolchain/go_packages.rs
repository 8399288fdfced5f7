//! Which package a Go function belongs to, and whose that package is. Go and TinyGo share this.
//!
//! A function's name and its file may disagree. The runtime defines functions for other packages,
//! as `internal/runtime/maps` does for the runtime. And a closure in an inlined function takes the
//! name of the function that it was inlined into.

/// The first elements of the paths of the standard packages.
#[rustfmt::skip]
const STANDARD_ROOTS: &[&str] = &[
    "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database",
    "debug", "embed", "encoding", "errors", "expvar", "flag", "fmt", "go", "hash", "html", "image",
    "index", "internal", "io", "iter", "log", "maps", "math", "mime", "net", "os", "path", "plugin",
    "reflect", "regexp", "runtime", "slices", "sort", "strconv", "strings", "structs", "sync",
    "syscall", "testing", "text", "time", "unicode", "unique", "unsafe", "vendor", "weak",
];

/// Whether the function `name`, from the file at `path`, is of a downloaded or vendored module.
pub fn is_dependency(name: &str, path: &str) -> bool {
    if path.contains("@v") {
        return true;
    }
    // A vendored package lies at its whole path, which nearly always starts with a domain.
    let Some((_, vendored)) = folder_of(path).rsplit_once("/vendor/") else {
        return false;
    };
    vendored == package_of(name) || first_element(vendored).contains('.')
}

/// Whether the function `name`, from the file at `path`, is in Go's standard library.
pub fn is_standard_library(name: &str, path: &str) -> bool {
    let folder = folder_of(path);
    let package = package_of(name);
    // `-trimpath` leaves a standard package at its own path, and any other under its module's.
    if folder.strip_prefix('/').is_some_and(is_standard) {
        return true;
    }
    let Some((root, below_src)) = folder.rsplit_once("/src/") else {
        return false;
    };
    if !is_standard(below_src) {
        return false;
    }
    if is_standard(package) {
        return true;
    }
    // What is left is a closure under another's name, or a user's folder such as `src/internal/`.
    let is_in_own_folder = package.ends_with(below_src);
    !is_in_own_folder && (below_src == "runtime" || (name.contains(".func") && is_go_root(root)))
}

pub fn is_standard(package: &str) -> bool {
    STANDARD_ROOTS.contains(&first_element(package))
}

/// Go is installed in a folder such as `/usr/local/go`, `go1.26.3` or Homebrew's `libexec`.
fn is_go_root(folder: &str) -> bool {
    let name = folder.rsplit('/').next().unwrap_or(folder);
    matches!(name, "go" | "golang" | "libexec")
        || name.starts_with("go1")
        || name.starts_with("go-1")
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn first_element(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// `example.com/app/store.(*DB).Get[int]` gives `example.com/app/store`, and so does TinyGo's
/// `(*example.com/app/store.DB).Get`.
pub fn package_of(name: &str) -> &str {
    let name = name.trim_start_matches(['(', '*']);
    let name = name.split('[').next().unwrap_or(name);
    let last_slash = name.rfind('/').unwrap_or(0);
    match name[last_slash..].find('.') {
        Some(dot) => &name[..last_slash + dot],
        None => name,
    }
}
