//! One kernel's instructions. `llvm-objdump` gives their text.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use gfxlink_codegen::tools;
use gfxlink_inspect::listing::{Excerpt, Listing, excerpts};
use serde::Serialize;

use crate::observer::go_on;
use crate::scan::{Origin, Scan, Selection, scan};
use crate::{Error, Message, Observer, Result, Source};

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Which kernel to list, and where to find it.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// A mangled or demangled name, or a part that only one kernel's name has.
    pub kernel: String,
    /// Code objects, executables, libraries, archives, bundles, wheels or folders.
    pub sources: Vec<Source<'a>>,
    /// The targets to list it for.
    pub selection: Selection,
    /// Also list the functions that it calls.
    pub callees: bool,
    /// The `llvm-objdump` to run. Without it, the newest on `PATH`, or else ROCm's.
    pub objdump: Option<PathBuf>,
}

/// A kernel's code. With serde this is the body of `disasm --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Disassembly {
    /// Its copies. A binary has one for each target.
    pub kernels: Vec<KernelCode>,
    /// What could not be read, and what was passed over.
    #[serde(skip)]
    pub messages: Vec<Message>,
}

/// One copy of the kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelCode {
    /// Its code object.
    #[serde(flatten)]
    pub origin: Origin,
    /// Its target.
    pub target: String,
    /// Its mangled name.
    pub name: String,
    /// Its instructions, and then its callees'.
    pub functions: Vec<Listing>,
}

/// Lists a kernel's instructions.
///
/// # Errors
/// If no code can be read, the name fits no single kernel, or `llvm-objdump` is missing or fails.
pub fn disassemble(request: &Request<'_>, observer: &dyn Observer) -> Result<Disassembly> {
    let scan = scan(&request.sources, &request.selection, observer, |object| {
        excerpts(object, &request.kernel, request.callees)
    });
    let Scan { found: excerpts, messages, .. } = scan.settle(&request.kernel)?;
    let started = Instant::now();
    let stop = || started.elapsed() > TIME_LIMIT || observer.interrupted();
    let objdump = request.objdump.clone().map_or_else(|| find_objdump(&stop), Ok)?;
    let kernels = excerpts.into_iter().map(|(origin, excerpt)| {
        let text = print(&objdump, &excerpt, &origin.target, &stop);
        go_on(observer)?;
        let (target, name) = (origin.target.clone(), excerpt.name.clone());
        Ok(KernelCode { origin, target, name, functions: excerpt.annotate(&text?) })
    });
    Ok(Disassembly { kernels: kernels.collect::<Result<_>>()?, messages })
}

fn find_objdump(stop: &dyn Fn() -> bool) -> Result<PathBuf> {
    let of_rocm = || {
        let rocm = PathBuf::from(std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
        Some(rocm.join("llvm/bin/llvm-objdump")).filter(|path| path.is_file())
    };
    let missing = "there is no llvm-objdump on PATH; install LLVM, or name one with --objdump";
    let found =
        tools::newest(&Vec::from_iter(tools::on_path(&["llvm-objdump"])), stop).or_else(of_rocm);
    found.ok_or_else(|| Error::Problems(vec![Message::error("compiler", missing)]))
}

fn print(
    objdump: &Path,
    excerpt: &Excerpt,
    target: &str,
    stop: &dyn Fn() -> bool,
) -> Result<String> {
    let mut command = Command::new(objdump);
    command.args(excerpt.objdump_flags()).arg("-");
    let (done, text) =
        tools::filter(command, &excerpt.object(), stop).map_err(|error| match error {
            gfxlink_codegen::Error::Interrupted => {
                Error::at(objdump, format_args!("it did not finish in {} s", TIME_LIMIT.as_secs()))
            }
            gfxlink_codegen::Error::Io { cause, .. } => Error::io("run", objdump)(cause),
            error => error.into(),
        })?;
    let text = String::from_utf8_lossy(&text);
    let cause = if done.output.contains("is not a recognized processor") {
        format!("it does not know {target}; name a newer one with --objdump")
    } else if !done.status.success() {
        format!("{} ({})", done.output.lines().next().unwrap_or("it gave no reason"), done.status)
    } else if !text.contains("file format elf64-amdgpu") {
        "it does not print what llvm-objdump does".into()
    } else {
        return Ok(text.into());
    };
    Err(Error::at(objdump, cause))
}
