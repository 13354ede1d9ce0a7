//! Finding and running `llvm-objdump`, which gives `disasm` its text.

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use gfxlink_inspect::listing::Excerpt;

use crate::assembler::llvm::{on_path, release, run_within};
use crate::failure::{Failure, Outcome};

const TIME_LIMIT: Duration = Duration::from_secs(600);

pub(crate) struct Objdump(PathBuf);

impl Objdump {
    /// The program that is named, or else the newest on `PATH`, or else ROCm's.
    pub(crate) fn find(named: Option<PathBuf>) -> Outcome<Self> {
        let newest = || {
            let all = on_path(&["llvm-objdump"]).into_iter();
            all.min_by_key(|path| Reverse(release(path, TIME_LIMIT)))
        };
        let of_rocm = || {
            let rocm = PathBuf::from(std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
            Some(rocm.join("llvm/bin/llvm-objdump")).filter(|path| path.is_file())
        };
        let missing = "there is no llvm-objdump on PATH; install LLVM, or name one with --objdump";
        named.or_else(newest).or_else(of_rocm).map(Self).ok_or(Failure::Error(missing.into()))
    }

    pub(crate) fn print(&self, excerpt: &Excerpt, target: &str) -> Outcome<String> {
        let run = || {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(&excerpt.object())?;
            run_within(
                Command::new(&self.0).args(excerpt.objdump_flags()).arg(file.path()),
                TIME_LIMIT,
            )
        };
        let output =
            run().map_err(|error| Failure::at(&self.0, format_args!("cannot run: {error}")))?;
        let (said, text) =
            (String::from_utf8_lossy(&output.stderr), String::from_utf8_lossy(&output.stdout));
        let cause = if said.contains("is not a recognized processor") {
            format!("it does not know {target}; name a newer one with --objdump")
        } else if !output.status.success() {
            format!("{} ({})", said.lines().next().unwrap_or("it gave no reason"), output.status)
        } else if !text.contains("file format elf64-amdgpu") {
            "it does not print what llvm-objdump does".into()
        } else {
            return Ok(text.into());
        };
        Err(Failure::at(&self.0, cause))
    }
}
