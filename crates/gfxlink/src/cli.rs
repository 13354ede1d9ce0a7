//! The list of commands, and the way from a command line to an exit status.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands;
use crate::failure::Outcome;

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
    // Building.

    // Looking inside binaries.

    // Metadata as text.
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Link(args) => commands::link::run(args),
        // Building.

        // Looking inside binaries.

        // Metadata as text.
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    run(Cli::parse().command).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
