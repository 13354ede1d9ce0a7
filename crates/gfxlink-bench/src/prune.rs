//! Pruning a library to one GPU.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Harness, measure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A library or wheel with code for several GPUs
    library: PathBuf,
    /// The GPU that keeps its code
    #[arg(long, default_value = "gfx90a")]
    target: String,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let library = args.library.canonicalize().context(args.library.display().to_string())?;
    let (program, folder) = (harness.program("gfxlink")?, TempDir::new()?);
    let output = folder.path().join("output");
    let gfxlink = || {
        let mut command = Command::new(&program);
        command.arg("prune").arg(&library).args(["--target", &args.target, "-o"]).arg(&output);
        command
    };
    // Neither pays for freeing the other's output.
    let afresh = |command: &mut Command| {
        let cost = measure(command.stdout(Stdio::null()))?;
        fs::remove_file(&output)?;
        Ok(cost)
    };
    harness.compare(&[
        ("`gfxlink prune`", &|| afresh(&mut gfxlink())),
        ("`cp`", &|| afresh(Command::new("cp").arg("--reflink=never").arg(&library).arg(&output))),
    ])?;

    let report: serde_json::Value =
        serde_json::from_slice(&gfxlink().arg("--json").output()?.stdout)?;
    let targets = report["targets"].as_array().into_iter().flatten();
    let removed: u64 = targets.filter_map(|target| target["removed_bytes"].as_u64()).sum();
    let (before, after) = (library.metadata()?.len(), output.metadata()?.len());
    ensure!(after < before, "the file did not shrink");
    println!("\n{before} bytes become {after}; the removed code objects had {removed}.");
    Ok(())
}
