//! `gfxlink asm`: assemble the metadata directives of any generation.

use std::path::{Path, PathBuf};

use gfxlink_text::asm;

use crate::failure::{Failure, Outcome};
use crate::text_file::TextFile;
use crate::{assembler, output};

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
    flags: assembler::Flags,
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
    let file = args.flags.with_includes(&TextFile::open(&args.input)?, &args.input);
    let mut options = args.flags.options();
    options.version = args.code_object_version;
    let bytes = match args.emit {
        Emit::Obj => {
            let assembler = args.flags.find(&args.input);
            file.accept(asm::assemble(&file.text, &options, assembler.as_deref()))?
        }
        Emit::Asm => file.accept(asm::canonicalize(&file.text, &options))?.into_bytes(),
    };
    output::write_file(args.output.as_deref().unwrap_or(Path::new("-")), &bytes)
}
