//! Writes the tables of `gfxlink-isa` from LLVM's disassembler, and holds the decoder against it.

mod compare;
mod llvm;
mod probe;
mod random;
mod tables;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use gfxlink_abi::target::{Processor, WaveSize};
use gfxlink_isa::layout::Family;
use rayon::prelude::*;

use compare::Tally;
use llvm::Disassembler;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Writes the tables of gfxlink-isa from LLVM's disassembler, and holds the decoder against it.
#[derive(Parser)]
struct Cli {
    /// The folder with llvm-mc and llvm-objdump
    #[arg(long, value_name = "FOLDER")]
    llvm: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write the tables
    Tables {
        /// Only the tables of these processors' families
        processors: Vec<String>,
        /// Where to write
        #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../gfxlink-isa/tables"))]
        folder: PathBuf,
    },
    /// Compare every instruction of these binaries with llvm-objdump's
    Files {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// An llvm-objdump that still has gfx940 and gfx941, such as LLVM 19's
        #[arg(long, value_name = "PROGRAM")]
        old_objdump: Option<PathBuf>,
    },
    /// Compare random instructions with llvm-mc's
    Random {
        /// Only these processors
        processors: Vec<String>,
        /// How many to try of each opcode
        #[arg(long, default_value_t = 20)]
        each: usize,
    },
}

/// Each processor of a family, with each wave size that it has.
fn machines(llvm: &Path, family: Family) -> Vec<Disassembler<'_>> {
    let processors = Processor::all().filter(|&processor| Family::of(processor) == Some(family));
    let processors = processors.filter(|processor| !processor.name().ends_with("-strict"));
    let all = processors.flat_map(|processor| {
        [WaveSize::Wave32, WaveSize::Wave64].map(|wave_size| Disassembler {
            llvm,
            processor,
            wave_size,
        })
    });
    all.filter(|it| it.processor.supports(it.wave_size)).collect()
}

/// The machines of the named processors, or all.
fn chosen<'a>(llvm: &'a Path, names: &[String]) -> Result<Vec<(Family, Disassembler<'a>)>> {
    if let Some(name) =
        names.iter().find(|name| Processor::from_name(name).and_then(Family::of).is_none())
    {
        return Err(format!("`{name}` is no processor from gfx8 to gfx12.5").into());
    }
    let all = Family::ALL
        .into_iter()
        .flat_map(|family| machines(llvm, family).into_iter().map(move |it| (family, it)));
    Ok(all
        .filter(|(_, it)| names.is_empty() || names.iter().any(|name| name == it.processor.name()))
        .collect())
}

/// Whether the two agree.
fn report(what: &str, tally: &Tally) -> bool {
    let count: u64 = tally.differences.values().map(|(count, _)| count).sum();
    println!("{what}: {} instructions, {count} differ", tally.instructions);
    tally.differences.values().for_each(|(count, case)| println!("  {count} like {case}"));
    count == 0 && tally.instructions > 0
}

fn run(Cli { llvm, command }: Cli) -> Result<bool> {
    let mut agree = true;
    match command {
        Command::Tables { processors, folder } => {
            let mut families: Vec<_> =
                chosen(&llvm, &processors)?.iter().map(|(family, _)| *family).collect();
            families.dedup();
            for family in families {
                std::fs::write(
                    folder.join(tables::file_name(family)),
                    tables::generate(&llvm, family)?,
                )?;
            }
        }
        Command::Files { files, old_objdump } => {
            for file in files {
                let (objects, tally) = compare::file(&file, &llvm, old_objdump.as_deref())?;
                agree &= report(&format!("{}, {objects} code objects", file.display()), &tally);
            }
        }
        Command::Random { processors, each } => {
            let machines = chosen(&llvm, &processors)?;
            let tallies =
                machines.par_iter().map(|(family, it)| random::compare(it, *family, each));
            for ((_, it), tally) in machines.iter().zip(tallies.collect::<Result<Vec<_>>>()?) {
                agree &= report(&format!("{}, wave{}", it.processor, it.wave_size.lanes()), &tally);
            }
        }
    }
    Ok(agree)
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
