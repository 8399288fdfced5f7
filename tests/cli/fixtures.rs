//! Finds the compiled guests. The benchmark uses this too.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// The path of a file in fixtures/. One that is stored gzipped is unpacked first.
pub fn fixture(name: &str) -> PathBuf {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name);
    if stored.exists() {
        return stored;
    }
    let packed = stored.with_added_extension("gz");
    let unpacked = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("fixtures")
        .join(name);
    let modified = |path: &Path| {
        fs::metadata(path)
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    if modified(&unpacked).is_none() || modified(&unpacked) < modified(&packed) {
        let folder = unpacked.parent().unwrap();
        fs::create_dir_all(folder).unwrap();
        let mut file = tempfile::NamedTempFile::new_in(folder).unwrap();
        let mut content = flate2::read::GzDecoder::new(File::open(&packed).expect(name));
        std::io::copy(&mut content, &mut file).unwrap();
        file.persist(&unpacked).unwrap();
    }
    unpacked
}
