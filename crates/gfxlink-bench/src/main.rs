//! Measures gfxlink beside the tools that it replaces. `docs/benchmark.md` has the results.

mod bindings;
mod bitcode;
mod check;
mod harness;
mod kernels;
mod link;
mod metadata;
mod prune;

use clap::{Parser, Subcommand};

/// Measures gfxlink beside the tools that it replaces.
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    harness: harness::Harness,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// A link of two objects from C and from Python, beside ld.lld as a process
    Bindings(bindings::Args),
    /// Links of bitcode, clean and cached, beside LTO
    Bitcode(bitcode::Args),
    /// `gfxlink check` beside llvm-objdump -d
    Check(check::Args),
    /// Cached links of bitcode with few kernels and with many
    BitcodeScaling(bitcode::scaling::Args),
    /// `gfxlink kernels --json` beside llvm-objdump and llvm-readobj
    Kernels(kernels::Args),
    /// ld-gfxlink beside ld.lld and cat, on synthetic objects
    Link(link::Args),
    /// `gfxlink meta` on version 2 code objects, beside LLVM's YAML parser
    Metadata(metadata::Args),
    /// `gfxlink prune` beside cp
    Prune(prune::Args),
    #[command(hide = true)]
    LinkFloor(link::floor::Args),
}

fn main() -> anyhow::Result<()> {
    let Cli { harness, benchmark } = Cli::parse();
    match benchmark {
        Benchmark::Bindings(args) => bindings::run(&harness, &args),
        Benchmark::Bitcode(args) => bitcode::run(&harness, &args),
        Benchmark::Check(args) => check::run(&harness, &args),
        Benchmark::BitcodeScaling(args) => bitcode::scaling::run(&harness, &args),
        Benchmark::Kernels(args) => kernels::run(&harness, &args),
        Benchmark::Link(args) => link::run(&harness, &args),
        Benchmark::Metadata(args) => metadata::run(&harness, &args),
        Benchmark::Prune(args) => prune::run(&harness, &args),
        Benchmark::LinkFloor(args) => link::floor::run(&args),
    }
}
