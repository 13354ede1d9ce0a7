//! What the commands that read assembly share: flags, included files and the outside assembler.

mod includes;
pub(crate) mod llvm;
mod messages;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::target::{Target, WaveSize};
use gfxlink_text::asm::{self, Assembler};

use crate::text_file::TextFile;
use llvm::Llvm;

/// The flags of the commands that read assembly.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The processor, such as gfx90a, gfx90a:xnack- or fiji [default: what the file says]
    #[arg(long, value_name = "CPU")]
    pub(crate) mcpu: Option<Target>,
    /// The lanes of a wave, from gfx10 on [default: what the file says, else 32]
    #[arg(long, value_name = "LANES", value_parser = wave_size_parser())]
    wave_size: Option<WaveSize>,
    /// The llvm-mc or clang for instructions and macros [default: the newest on PATH]
    #[arg(long, value_name = "PROGRAM")]
    assembler: Option<PathBuf>,
    /// How long one run of the assembler may take
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    assembler_timeout: u64,
    /// A folder in which to look for `.include` files, after the input's own
    #[arg(short = 'I', long = "include-dir", value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
}

fn wave_size_parser() -> impl TypedValueParser<Value = WaveSize> {
    PossibleValuesParser::new(["32", "64"])
        .map(|lanes| if lanes == "32" { WaveSize::Wave32 } else { WaveSize::Wave64 })
}

impl Flags {
    pub(crate) fn options(&self) -> asm::Options {
        let mut options = asm::Options::default();
        options.target = self.mcpu;
        options.wave_size = self.wave_size;
        options
    }

    /// The assembler for the file at `input`, if there is one.
    pub(crate) fn find(&self, input: &Path) -> Option<Box<dyn Assembler>> {
        let limit = Duration::from_secs(self.assembler_timeout);
        Some(Box::new(Llvm::find(self.assembler.clone(), self.folders(input), limit)?))
    }

    /// The file at `input`, with the text of the files that it includes.
    pub(crate) fn with_includes(&self, file: &TextFile, input: &Path) -> TextFile {
        includes::splice(file, &self.folders(input))
    }

    fn folders(&self, input: &Path) -> Vec<PathBuf> {
        let own = input.parent().filter(|folder| folder.is_dir()).map(PathBuf::from);
        own.into_iter().chain(self.include_dirs.clone()).collect()
    }
}
