//! Listing a library's kernels.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Cost, Harness, measure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A library with plain bundles of code object version 3 or later, which LLVM can extract
    library: PathBuf,
    /// What follows the names of LLVM's tools
    #[arg(long, default_value = "-22", allow_hyphen_values = true)]
    llvm_suffix: String,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let library = args.library.canonicalize().context(args.library.display().to_string())?;
    let program = harness.program("gfxlink")?;
    let gfxlink = || {
        let mut command = Command::new(&program);
        command.args(["kernels", "--json"]).arg(&library);
        command
    };
    let llvm = || {
        let extracted = Extracted::new(&library, &args.llvm_suffix)?;
        Ok(extracted.cost.then(measure(extracted.readobj().stdout(Stdio::null()))?))
    };
    harness.compare(&[
        ("`gfxlink kernels --json`", &|| measure(gfxlink().stdout(Stdio::null()))),
        ("`llvm-objdump --offloading`, then `llvm-readobj --notes`", &llvm),
    ])?;

    // Last, because a child's peak memory starts from this program's.
    let listing: serde_json::Value = serde_json::from_slice(&gfxlink().output()?.stdout)?;
    let ours = listing["kernels"].as_array().map_or(0, Vec::len);
    let extracted = Extracted::new(&library, &args.llvm_suffix)?;
    let theirs = extracted.count_kernels()?;
    ensure!(ours == theirs, "gfxlink lists {ours} kernels and LLVM {theirs}");
    println!("\nBoth list {ours} kernels. LLVM writes {} files.", extracted.files.len());
    Ok(())
}

/// The code objects that `llvm-objdump` has written.
struct Extracted {
    folder: TempDir,
    files: Vec<PathBuf>,
    readobj: String,
    cost: Cost,
}

impl Extracted {
    fn new(library: &Path, suffix: &str) -> Result<Self> {
        // It writes beside its input, so that is a link in a folder of its own.
        let folder = TempDir::new()?;
        std::os::unix::fs::symlink(library, folder.path().join("input"))?;
        let mut objdump = Command::new(format!("llvm-objdump{suffix}"));
        objdump.args(["--offloading", "input"]).current_dir(&folder).stdout(Stdio::null());
        let cost = measure(&mut objdump)?;
        let mut files = Vec::new();
        for entry in fs::read_dir(&folder)? {
            let name = entry?.file_name();
            files.extend(name.to_string_lossy().contains("amdgcn").then(|| name.into()));
        }
        ensure!(!files.is_empty(), "llvm-objdump found no code object");
        Ok(Self { folder, files, readobj: format!("llvm-readobj{suffix}"), cost })
    }

    fn readobj(&self) -> Command {
        let mut command = Command::new(&self.readobj);
        command.arg("--notes").args(&self.files).current_dir(&self.folder);
        command
    }

    fn count_kernels(&self) -> Result<usize> {
        let mut child = self.readobj().stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        let count = lines.map_while(Result::ok).filter(|line| line.contains(" .symbol: ")).count();
        child.wait()?;
        Ok(count)
    }
}
