//! The list of commands, and the way from a command line to an exit status.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Outcome;
use crate::{commands, process};

/// A device linker for AMD GPUs, and a toolbox for kernel metadata.
#[derive(Parser)]
#[command(name = "gfxlink", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Link objects, archives and bitcode into a code object; takes ld's flags
    Link(commands::link::Args),
    /// Print the flags that switch a HIP build to this gfxlink
    Flags(commands::flags::Args),
    /// Show or clear the cache of compiled bitcode
    Cache(commands::cache::Args),
    /// List each kernel's registers, LDS, scratch and occupancy, and what limits it
    Kernels(commands::kernels::Args),
    /// Show the calls that set each of a kernel's resources, and its LDS map
    Why(commands::why::Args),
    /// Find kernels that fail or corrupt memory at run time, or lack code for a GPU; enforce budgets
    Check(commands::check::Args),
    /// Compare the kernels of two builds, the worst regression first
    Diff(commands::diff::Args),
    /// Write one HTML page with every kernel, its occupancy and its call chains
    Report(commands::report::Args),
    /// Print one kernel's instructions, with call targets and source lines
    Disasm(commands::disasm::Args),
    /// Write the code objects inside a binary to a folder
    Extract(commands::extract::Args),
    /// Write a binary or wheel again without the code for other GPUs
    Prune(commands::prune::Args),
    /// Print the per-function records of objects as `.amdgpu_info` blocks
    Info(commands::info::Args),
    /// Check, print or convert kernel metadata of any generation
    Meta(commands::meta::Args),
    /// Assemble the metadata directives of any generation
    Asm(commands::asm::Args),
    /// Check, print and explain the `argumentInfo` of machine IR
    Mir(commands::mir::Args),
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Link(args) => commands::link::run(args),
        Command::Flags(args) => commands::flags::run(args),
        Command::Cache(args) => commands::cache::run(args),
        Command::Why(args) => commands::why::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::Kernels(args) => commands::kernels::run(args),
        Command::Disasm(args) => commands::disasm::run(args),
        Command::Extract(args) => commands::extract::run(args),
        Command::Prune(args) => commands::prune::run(args),
        Command::Info(args) => commands::info::run(args),
        Command::Meta(args) => commands::meta::run(args),
        Command::Asm(args) => commands::asm::run(args),
        Command::Mir(args) => commands::mir::run(args),
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().as_encoded_bytes();
    if name.starts_with(b"ld") || name.starts_with(b"lld") {
        return link_main();
    }
    process::prepare();
    status(run(Cli::parse().command))
}

/// The commands and their flags, for man pages and completions.
pub fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

/// Links, with the process's arguments as ld's.
pub fn link_main() -> ExitCode {
    process::prepare();
    status(commands::link::run_words(std::env::args_os().skip(1).collect()))
}

fn status(outcome: Outcome) -> ExitCode {
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
