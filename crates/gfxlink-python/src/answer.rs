//! A job's answer, as JSON. The job has failed if one of the diagnostics is an error.

use gfxlink_driver::{Error, Message};
use serde::Serialize;

#[derive(Serialize)]
struct Answer<'a, T> {
    result: T,
    diagnostics: &'a [Message],
}

pub(crate) fn with(result: impl Serialize, diagnostics: &[Message]) -> String {
    serde_json::to_string(&Answer { result, diagnostics }).expect("keys are strings")
}

pub(crate) fn refusal(error: &Error) -> String {
    with((), &error.messages())
}
