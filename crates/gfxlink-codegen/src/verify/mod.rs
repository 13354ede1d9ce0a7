//! Holds what the plan assumed against what the compiler made.

mod closed;
mod link;

pub(crate) use closed::{Remains, imports, open_kernels, remains};
pub(crate) use link::{Verdict, try_link};
