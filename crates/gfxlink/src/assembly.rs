//! The flags of the commands that read assembly.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::target::{Target, WaveSize};
use gfxlink_driver::assemble::{Definition, Settings};

#[derive(clap::Args)]
pub(crate) struct AssemblyFlags {
    /// The processor, such as gfx90a, gfx90a:xnack- or fiji [default: what the file says]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<Target>,
    /// The lanes of a wave, from gfx10 on [default: what the file says, else 32]
    #[arg(long, value_name = "LANES", value_parser = wave_size_parser())]
    wave_size: Option<WaveSize>,
    /// Define a symbol before the first line
    #[arg(short = 'D', long = "defsym", value_name = "NAME=NUMBER")]
    symbols: Vec<Definition>,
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

impl AssemblyFlags {
    pub(crate) fn settings(self, version: Option<u8>) -> Settings {
        let Self { mcpu: target, wave_size, symbols, assembler, assembler_timeout, include_dirs } =
            self;
        let time_limit = Duration::from_secs(assembler_timeout);
        Settings { target, wave_size, version, symbols, include_dirs, assembler, time_limit }
    }
}
