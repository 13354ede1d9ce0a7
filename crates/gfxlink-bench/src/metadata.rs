//! Reading version 2 metadata, which is YAML.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::harness::{Harness, measure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A library with code objects of version 2
    library: PathBuf,
    /// LLVM's YAML parser, which comes with its test tools
    #[arg(long, default_value = "yaml-bench-22")]
    yaml_bench: PathBuf,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let program = harness.program("gfxlink")?;
    let gfxlink = |words: &[&str], out: Stdio| {
        measure(Command::new(&program).args(words).arg(&args.library).stdout(out))
    };
    let yaml = NamedTempFile::new()?;
    gfxlink(&["meta"], yaml.reopen()?.into())?;
    let llvm = || {
        measure(
            Command::new(&args.yaml_bench).arg("-canonical").arg(yaml.path()).stdout(Stdio::null()),
        )
    };
    harness.compare(&[
        ("`gfxlink meta`", &|| gfxlink(&["meta"], Stdio::null())),
        ("`gfxlink kernels --json`", &|| gfxlink(&["kernels", "--json"], Stdio::null())),
        ("`yaml-bench -canonical`", &llvm),
    ])?;

    let text = std::fs::read_to_string(&yaml)?;
    let kernels = text.lines().filter(|line| line.starts_with("  - Name:")).count();
    ensure!(kernels > 0, "{} has no version 2 metadata", args.library.display());
    println!("\n{kernels} kernels in {:.0} MB of YAML.", text.len() as f64 / 1e6);
    Ok(())
}
