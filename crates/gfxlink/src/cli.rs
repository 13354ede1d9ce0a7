//! The list of commands, and the way from a command line to an exit status.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Outcome;
use crate::{commands, process};

/// A device linker for AMD GPUs, and a toolbox for kernel metadata.
#[derive(Parser)]
#[command(name = "gfxlink", version, max_term_width = 100)]
#[command(after_help = examples(&["gfxlink link main.o flux.o -o program.hsaco", "gfxlink kernels program.hsaco", "gfxlink help kernels"]))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Link objects, archives and bitcode into a code object; takes ld's flags
    Link(commands::link::Args),
    /// Print the flags that switch a HIP build to this gfxlink
    #[command(after_help = examples(&["clang++ -fgpu-rdc --hip-link --offload-arch=gfx90a *.o -o app $(gfxlink flags)", "cmake -B build -DCMAKE_PROJECT_INCLUDE=$(gfxlink flags --cmake)"]))]
    Flags(commands::flags::Args),
    /// Show or clear the cache of compiled bitcode
    #[command(after_help = examples(&["gfxlink cache", "gfxlink cache clear --cache-dir build/cache"]))]
    Cache(commands::cache::Args),
    /// List each kernel's registers, LDS, scratch and occupancy, and what limits it
    #[command(after_help = examples(&["gfxlink kernels app", "gfxlink kernels librocblas.so --target gfx942 --name gemm --workgroup 256"]))]
    Kernels(commands::kernels::Args),
    /// Show the calls that set each of a kernel's resources, and its LDS map
    #[command(after_help = examples(&["gfxlink why advance app", "gfxlink why advance main.o flux.o -- --gc-sections"]))]
    Why(commands::why::Args),
    /// Find kernels that fail or corrupt memory at run time, or lack code for a GPU; enforce budgets
    #[command(after_help = examples(&["gfxlink check app --budget budget.toml", "gfxlink check --device gfx1100 .venv"]))]
    Check(commands::check::Args),
    /// Compare the kernels of two builds, the worst regression first
    #[command(after_help = examples(&["gfxlink diff old/app new/app", "gfxlink diff baseline.json app --fail-on-regression --markdown"]))]
    Diff(commands::diff::Args),
    /// Write one HTML page with every kernel, its occupancy and its call chains
    #[command(after_help = examples(&["gfxlink report app -o app.html"]))]
    Report(commands::report::Args),
    /// Print one kernel's instructions, with call targets and source lines
    #[command(after_help = examples(&["gfxlink disasm advance app --target gfx90a --callees"]))]
    Disasm(commands::disasm::Args),
    /// Write the code objects inside a binary to a folder
    #[command(after_help = examples(&["gfxlink extract librocrand.so --target gfx90a -o code"]))]
    Extract(commands::extract::Args),
    /// Write a binary or wheel again without the code for other GPUs
    #[command(after_help = examples(&["gfxlink prune librocsparse.so --target gfx90a,gfx942 -o small/librocsparse.so"]))]
    Prune(commands::prune::Args),
    /// Print the per-function records of objects as `.amdgpu_info` blocks
    #[command(after_help = examples(&["gfxlink info flux.o"]))]
    Info(commands::info::Args),
    /// Check, print or convert kernel metadata of any generation
    #[command(after_help = examples(&["gfxlink meta kernel.s", "gfxlink meta old.co --to v5"]))]
    Meta(commands::meta::Args),
    /// Assemble the metadata directives of any generation
    #[command(after_help = examples(&["gfxlink asm kernel.s --mcpu gfx900 -o kernel.o"]))]
    Asm(commands::asm::Args),
    /// Check, print and explain the `argumentInfo` of machine IR
    #[command(after_help = examples(&["gfxlink mir test.mir --explain"]))]
    Mir(commands::mir::Args),
}

fn examples(lines: &[&str]) -> String {
    let heading = if lines.len() == 1 { "Example" } else { "Examples" };
    format!("{heading}:\n  {}", lines.join("\n  "))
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

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    #[test]
    fn every_help_has_an_example_that_parses() {
        let program = super::command();
        for command in program.get_subcommands().chain([&program]) {
            let help = command.get_after_help().or(command.get_after_long_help());
            let help = help.map(ToString::to_string).unwrap_or_default();
            let lines = help.lines().skip_while(|line| !line.starts_with("Example"));
            let calls: Vec<_> =
                lines.filter_map(|line| line.find("gfxlink ").map(|at| &line[at..])).collect();
            assert!(!calls.is_empty(), "{}", command.get_name());
            for call in calls {
                let words = call.split(')').next().unwrap().split(' ');
                if let Err(error) = program.clone().try_get_matches_from(words) {
                    assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{call}: {error}");
                }
            }
        }
    }
}
