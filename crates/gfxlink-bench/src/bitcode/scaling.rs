//! How the cost of a link that the cache serves grows with the number of kernels.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::printed;
use crate::harness::{Harness, measure};

const KERNELS_IN_A_FILE: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder with clang, ld.lld and llvm-as
    #[arg(long, value_name = "DIR")]
    llvm: PathBuf,
    /// The kernels of the smaller program. The larger has ten times as many
    #[arg(long, default_value_t = 2000)]
    kernels: usize,
}

/// Each kernel calls a function of the file before, and uses a variable and LDS of its own file.
fn module(file: usize) -> Result<String> {
    let mut text = format!(
        "source_filename = \"{file}.hip\"\ntarget triple = \"amdgcn-amd-amdhsa\"
        @count = internal addrspace(1) global i32 0
        @tile = internal addrspace(3) global i32 poison
        define hidden i32 @scale{file}(i32 %x) {{ %y = mul i32 %x, {file} ret i32 %y }}\n"
    );
    let callee = file.saturating_sub(1);
    if file > 0 {
        writeln!(text, "declare hidden i32 @scale{callee}(i32)")?;
    }
    for kernel in 0..KERNELS_IN_A_FILE {
        writeln!(
            text,
            "define protected amdgpu_kernel void @step_{file}_{kernel}(ptr addrspace(1) %p) {{
              %x = atomicrmw add ptr addrspace(1) @count, i32 {kernel} monotonic
              %y = call i32 @scale{callee}(i32 %x)
              store volatile i32 %y, ptr addrspace(3) @tile
              store i32 %y, ptr addrspace(1) %p
              ret void }}"
        )?;
    }
    Ok(text)
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let (linker, folder) = (harness.program("ld-gfxlink")?, TempDir::new()?);
    let path = |file: usize| folder.path().join(format!("{file}.bc"));
    let few = args.kernels.div_ceil(KERNELS_IN_A_FILE);
    for file in 0..10 * few {
        fs::write(path(file).with_extension("ll"), module(file)?)?;
        printed(Command::new(args.llvm.join("llvm-as")).arg(path(file).with_extension("ll")))?;
    }
    let link = |files: usize| {
        let in_folder = |name| Path::join(folder.path(), name);
        let mut command = Command::new(&linker);
        command
            .args(["-shared", "-plugin-opt=mcpu=gfx90a", "--clang"])
            .arg(args.llvm.join("clang"));
        command.arg("--cache-dir").arg(in_folder("cache")).arg("-o").arg(in_folder("out"));
        measure(command.args((0..files).map(path)))
    };
    let names = [few, 10 * few].map(|files| format!("{} kernels", files * KERNELS_IN_A_FILE));
    harness.compare(&[(&names[0], &|| link(few)), (&names[1], &|| link(10 * few))]).map(drop)
}
