//! `gfxlink._native`: the driver's jobs for Python. Options come and results go as JSON, and the
//! package in `python/` gives both their types.

mod answer;
mod inspect;
mod job;
mod options;

use std::ffi::OsString;
use std::path::PathBuf;

use gfxlink_driver::link::Request;
use gfxlink_driver::{Observer, Source, abi};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::json;

/// A link of objects of this many bytes takes about a millisecond.
const MOST_BRIEF_BYTES: usize = 1 << 20;

/// Named bytes, which are not copied, or a path.
#[derive(FromPyObject)]
enum Input {
    Bytes(String, PyBackedBytes),
    Path(PathBuf),
}

impl Input {
    fn source(&self) -> Source<'_> {
        match self {
            Self::Bytes(name, bytes) => Source::bytes(name, bytes),
            Self::Path(path) => path.into(),
        }
    }

    /// `None` unless it is an object that can be read without waiting.
    fn object_size(&self) -> Option<usize> {
        match self {
            Self::Bytes(_, bytes) => bytes.starts_with(b"\x7fELF").then(|| bytes.len()),
            Self::Path(_) => None,
        }
    }
}

/// `is_plain` says that the words name no file.
#[pyfunction]
fn link(
    py: Python<'_>,
    words: Vec<OsString>,
    inputs: Vec<Input>,
    is_plain: bool,
) -> PyResult<(Vec<u8>, String)> {
    let size: Option<usize> = inputs.iter().map(Input::object_size).sum();
    let job = move |observer: &dyn Observer| {
        let mut request = Request::new();
        if let Err(error) = request.add_args(words) {
            return (Vec::new(), answer::refusal(&error));
        }
        inputs.iter().for_each(|input| request.add_input(input.source()));
        let done = gfxlink_driver::link::link(&request, observer);
        let target = done.target.map(|target| target.to_string());
        let answer =
            answer::with(json!({ "target": target, "kernels": done.kernels }), &done.messages());
        (done.result.unwrap_or_default(), answer)
    };
    match size {
        Some(..MOST_BRIEF_BYTES) if is_plain => job::run_brief(py, job),
        _ => job::run(py, job),
    }
}

/// A C++ or Rust symbol as people write it. Any other name comes back as it is.
#[pyfunction]
fn demangle(symbol: &str) -> String {
    abi::names::demangle(symbol).into()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::inspect::{check, diff, kernels, metadata, why};
    #[pymodule_export]
    use super::{demangle, job::Panic, link};

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
