//! The jobs that look inside binaries.

use std::ffi::OsString;

use gfxlink_driver::diff::Builds;
use gfxlink_driver::inspect::diff::Strictness;
use gfxlink_driver::{self as driver, Observer, Result, Source};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::options::Options;
use crate::{Input, answer, job};

type Job = Box<dyn FnOnce(&Options, &dyn Observer) -> Result<String> + Send>;

fn run(py: Python<'_>, options: &str, job: Job) -> PyResult<String> {
    let options = Options::from_json(options)?;
    job::run(py, move |observer| job(&options, observer).unwrap_or_else(|it| answer::refusal(&it)))
}

fn sources(inputs: &[Input]) -> Vec<Source<'_>> {
    inputs.iter().map(Input::source).collect()
}

#[pyfunction]
pub(crate) fn kernels(py: Python<'_>, inputs: Vec<Input>, options: &str) -> PyResult<String> {
    let job: Job = Box::new(move |options, observer| {
        let scan = driver::kernels::list(
            &sources(&inputs),
            &options.filter(),
            options.launch()?,
            observer,
        );
        Ok(answer::with(scan.rows(), &scan.messages))
    });
    run(py, options, job)
}

#[pyfunction]
pub(crate) fn why(
    py: Python<'_>,
    inputs: Vec<Input>,
    link_args: Vec<OsString>,
    options: &str,
) -> PyResult<String> {
    let job: Job = Box::new(move |options, observer| {
        let request = driver::explain::Request {
            kernel: options.kernel.clone(),
            sources: sources(&inputs),
            selection: options.selection(),
            launch: options.launch()?,
            link_args,
            jobserver: None,
        };
        let explained = driver::explain::why(&request, observer)?;
        Ok(answer::with(&explained.kernels, &explained.messages))
    });
    run(py, options, job)
}

#[pyfunction]
pub(crate) fn check(
    py: Python<'_>,
    inputs: Vec<Input>,
    budget: Option<Input>,
    options: &str,
) -> PyResult<String> {
    let job: Job = Box::new(move |options, observer| {
        let request = driver::check::Request {
            sources: sources(&inputs),
            selection: options.selection(),
            budget: budget.as_ref().map(Input::source),
            devices: options.devices()?,
            rocm: options.rocm()?,
            allow: options.allowed()?,
            no_code: options.no_code,
        };
        let checked = driver::check::check(&request, observer)?;
        Ok(answer::with(&checked, &checked.messages))
    });
    run(py, options, job)
}

#[pyfunction]
pub(crate) fn diff(py: Python<'_>, old: Input, new: Input, options: &str) -> PyResult<String> {
    let job: Job = Box::new(move |options, observer| {
        let builds = Builds::read(&old.source(), &new.source(), &options.filter(), observer)?;
        let strictness = if options.strict { Strictness::Resources } else { Strictness::Effects };
        Ok(answer::with(builds.compare(strictness), &builds.messages))
    });
    run(py, options, job)
}

#[pyfunction]
pub(crate) fn metadata(py: Python<'_>, input: Input, options: &str) -> PyResult<String> {
    let job: Job = Box::new(move |options, observer| {
        let mut request = driver::metadata::Request {
            to: options.dialect()?,
            json: true,
            yaml_too: true,
            selection: options.selection(),
            ..Default::default()
        };
        request.assembly.target = options.processor()?;
        let scan = driver::metadata::read(&input.source(), &request, observer);
        let documents = scan.found.iter().map(|(origin, document)| {
            json!({
                "file": origin.file,
                "place": origin.place,
                "target": Some(&origin.target).filter(|target| !target.is_empty()),
                "dialect": document.dialect.name(),
                "metadata": serde_json::from_str::<Value>(&document.text).ok(),
                "text": document.yaml,
            })
        });
        Ok(answer::with(documents.collect::<Vec<Value>>(), &scan.messages))
    });
    run(py, options, job)
}
