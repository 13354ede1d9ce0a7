//! Auditing a library's machine code.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Cost, Harness, measure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A library whose code objects this LLVM can disassemble
    library: PathBuf,
    /// Use only the code objects for this target
    #[arg(long)]
    target: Option<String>,
    /// Use only every Nth code object: LLVM takes a quarter of an hour for a gigabyte
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    every: u32,
    /// The llvm-objdump to compare with
    #[arg(long, default_value = "llvm-objdump-22")]
    objdump: PathBuf,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let (program, folder) = (harness.program("gfxlink")?, TempDir::new()?);
    let mut extract = Command::new(&program);
    extract.arg("extract").arg(&args.library).arg("-o").arg(folder.path());
    extract.args(args.target.iter().flat_map(|target| ["--target", target]));
    measure(extract.stdout(Stdio::null()))?;
    let files = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.sort();
    let files: Vec<_> = files.into_iter().step_by(args.every as usize).collect();

    let check = || {
        let mut command = Command::new(&program);
        command.args(["check", "--json"]).args(&files);
        command
    };
    let llvm = || {
        files.iter().try_fold(Cost::default(), |cost, file| {
            let mut command = Command::new(&args.objdump);
            Ok(cost.then(measure(command.arg("-d").arg(file).stdout(Stdio::null()))?))
        })
    };
    harness.compare(&[
        ("`gfxlink check`", &|| measure(check().stdout(Stdio::null()))),
        ("`llvm-objdump -d`", &llvm),
    ])?;

    let results: serde_json::Value = serde_json::from_slice(&check().output()?.stdout)?;
    let count = |key: &str| results[key].as_u64().context(format!("check gives no `{key}`"));
    let (audited, kernels) = (count("audited")?, count("kernels")?);
    ensure!(audited > 0, "gfxlink audits no kernel");
    println!(
        "\ngfxlink audits {audited} of the {kernels} kernels in {} code objects.",
        files.len()
    );
    Ok(())
}
