//! The small files in `samples/`, which several crates' tests read.

use std::path::{Path, PathBuf};

/// The path of a sample, such as `kernels/v5.o`.
pub fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name)
}

/// The contents of a sample.
pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(sample_path(name)).unwrap_or_else(|error| panic!("sample {name}: {error}"))
}
