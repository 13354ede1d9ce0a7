//! `gfxlink asm`: assemble the metadata directives of any generation.

use std::path::{Path, PathBuf};

use gfxlink_driver::assemble::{self, assemble};

use crate::assembly::AssemblyFlags;
use crate::failure::{Failure, Outcome, conclude};
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The assembly file, or `-`
    #[arg(value_name = "IN.s")]
    input: PathBuf,
    /// The file to write [default for `--emit asm`: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "obj")]
    emit: Emit,
    /// The code object version [default: what the file says, else 6]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=6))]
    code_object_version: Option<u8>,
    #[command(flatten)]
    flags: AssemblyFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    /// A relocatable object
    Obj,
    /// The file with its directives in canonical form
    Asm,
}

pub(crate) fn run(args: Args) -> Outcome {
    if args.emit == Emit::Obj && args.output.is_none() {
        return Err(Failure::Usage("name the object with -o, or print with --emit asm".into()));
    }
    let emit =
        if args.emit == Emit::Obj { assemble::Emit::Object } else { assemble::Emit::Assembly };
    let settings = args.flags.settings(args.code_object_version);
    let done = Watcher::watch(|watcher| assemble(&args.input.into(), emit, &settings, watcher))?;
    conclude(&done.warnings, false, || {
        Ok(done.write(args.output.as_deref().unwrap_or(Path::new("-")))?)
    })
}
