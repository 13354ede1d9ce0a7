//! Links of small objects from the test kit, read back as a loader would. The expected figures
//! follow from the rules in `docs/linking.md`, by hand or by a naive search beside the test.

mod damage;
mod debug_sections;
mod finished;
mod lds;
mod lds_optimum;
mod output;
mod printf;
mod propagation;
mod random_graphs;
mod refusals;
mod symbols;
mod version_script;
mod why;

use gfxlink_linker::{Cause, Input, Linked, Options, Report, Severity};
use gfxlink_testkit::objects::{Object, Part};

/// A gfx90a object with these parts.
fn object<P: Into<Part>>(parts: impl IntoIterator<Item = P>) -> Object {
    object_for("gfx90a", parts)
}

fn object_for<P: Into<Part>>(gpu: &str, parts: impl IntoIterator<Item = P>) -> Object {
    parts.into_iter().fold(Object::new(gpu), Object::with)
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

/// Calls `then` with the objects as inputs named `0.o`, `1.o` and so on.
fn with_inputs<T>(objects: &[Object], then: impl FnOnce(&[Input<'_>]) -> T) -> T {
    let files: Vec<_> = objects.iter().map(Object::bytes).collect();
    let input = |(index, bytes)| Input::object(format!("{index}.o"), Vec::as_slice(bytes));
    then(&files.iter().enumerate().map(input).collect::<Vec<_>>())
}

fn try_link(objects: &[Object], options: &Options) -> Result<Linked, Report> {
    with_inputs(objects, |inputs| gfxlink_linker::link(inputs, options))
}

#[track_caller]
fn link_with(objects: &[Object], options: &Options) -> Linked {
    try_link(objects, options).unwrap_or_else(|report| panic!("refused:\n{report}"))
}

#[track_caller]
fn link(objects: &[Object]) -> Linked {
    link_with(objects, &Options::default())
}

/// The text of a report's only diagnostic of this severity, which must have this cause.
#[track_caller]
fn only(report: &Report, severity: Severity, cause: Cause) -> String {
    let found: Vec<_> = report.diagnostics().iter().filter(|d| d.severity == severity).collect();
    assert_eq!(found.iter().map(|d| d.cause).collect::<Vec<_>>(), [cause], "{report}");
    found[0].to_string()
}

#[track_caller]
fn refusal_with(objects: &[Object], options: &Options, cause: Cause) -> String {
    let Err(report) = try_link(objects, options) else { panic!("the link succeeded") };
    only(&report, Severity::Error, cause)
}

#[track_caller]
fn refusal(objects: &[Object], cause: Cause) -> String {
    refusal_with(objects, &Options::default(), cause)
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}
