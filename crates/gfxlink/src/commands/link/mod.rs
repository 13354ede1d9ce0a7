//! `gfxlink link`.

use std::ffi::OsString;

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub(crate) fn run(_: Args) -> Outcome {
    Err(Failure::Usage("this build cannot link".into()))
}
