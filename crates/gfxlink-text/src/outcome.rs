//! A result together with everything that is worth saying about the input.

use gfxlink_abi::problem::Problem;
use gfxlink_abi::sort::Sort;

/// What a reader made of a text. One run reports as many problems as it can find.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    /// The result, unless a problem is an error.
    pub output: Option<T>,
    /// Errors and warnings, in the order of the text.
    pub problems: Vec<Problem>,
}

impl<T> Outcome<T> {
    /// Runs work that adds problems as it goes, and may stop with more.
    pub(crate) fn of(work: impl FnOnce(&mut Vec<Problem>) -> Result<T, Vec<Problem>>) -> Self {
        let mut problems = Vec::new();
        let output = work(&mut problems).map_err(|fatal| problems.extend(fatal)).ok();
        problems.order_by(|problem| problem.at);
        problems.dedup();
        Self { output: output.filter(|_| !problems.iter().any(Problem::is_error)), problems }
    }
}
