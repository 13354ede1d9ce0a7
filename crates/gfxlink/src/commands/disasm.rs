//! `gfxlink disasm`.

use std::io::{self, Write};
use std::path::PathBuf;

use gfxlink_inspect::choice::settle;
use gfxlink_inspect::listing::{Line, Listing, excerpts};
use serde::Serialize;

use crate::binaries::{self, Origin, Selection};
use crate::failure::{Failure, Outcome};
use crate::objdump::Objdump;
use crate::{json, terminal, words};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A mangled or demangled name, or a part that only one kernel's name has
    kernel: String,
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Also print the functions that the kernel calls
    #[arg(long)]
    callees: bool,
    /// The llvm-objdump to run [default: the newest on PATH, else ROCm's]
    #[arg(long, value_name = "PROGRAM")]
    objdump: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One copy of the kernel.
#[derive(Serialize)]
struct Copy {
    #[serde(flatten)]
    origin: Origin,
    target: String,
    name: String,
    functions: Vec<Listing>,
}

#[derive(Serialize)]
struct Copies<'a> {
    kernels: &'a [Copy],
}

pub(crate) fn run(args: Args) -> Outcome {
    let scan = binaries::scan(&args.files, &args.selection, |object| {
        excerpts(object, &args.kernel, args.callees)
    });
    if scan.found.is_empty() {
        return Err(Failure::Reported);
    }
    let excerpts = settle(&args.kernel, scan.found)?;
    let objdump = Objdump::find(args.objdump)?;
    let copies = excerpts.into_iter().map(|(origin, excerpt)| {
        let text = objdump.print(&excerpt, &origin.target)?;
        let (target, name) = (origin.target.clone(), excerpt.name.clone());
        Ok(Copy { origin, target, name, functions: excerpt.annotate(&text) })
    });
    let kernels = &copies.collect::<Outcome<Vec<_>>>()?;
    let printed = match args.json {
        true => json::print(&Copies { kernels }),
        false => print(kernels).map_err(Failure::from),
    };
    binaries::verdict(printed, scan.failed)
}

fn print(copies: &[Copy]) -> io::Result<()> {
    let mut out = terminal::stdout();
    let name = |symbol: &str| terminal::plain(&words::short_name(symbol)).into_owned();
    for (index, Copy { origin, target, name: kernel, functions }) in copies.iter().enumerate() {
        let gap = if index == 0 { "" } else { "\n\n" };
        let (target, file) = (terminal::plain(target), terminal::plain(&origin.file));
        writeln!(out, "{gap}{} on {target}, in {file}", name(kernel))?;
        for Listing { function, instructions, .. } in functions {
            writeln!(out, "\n{}:", name(function))?;
            let mut last_source = None;
            for line @ Line { address, label, text, source, .. } in instructions {
                if let Some(label) = label {
                    writeln!(out, "{}:", terminal::plain(label))?;
                }
                if let Some(source) = source.as_ref().filter(|&it| last_source != Some(it)) {
                    writeln!(out, "; {}", terminal::plain(&source.to_string()))?;
                    last_source = Some(source);
                }
                let text = format!("{address:8x}:  {text}{}", comment(line));
                writeln!(out, "{}", terminal::plain(&text))?;
            }
        }
    }
    out.flush()
}

/// Where an instruction leads.
fn comment(line: &Line) -> String {
    let callees: Vec<_> = line.calls.iter().map(|symbol| words::short_name(symbol)).collect();
    match line.branch {
        Some(address) => format!("  ; to {address:x}"),
        None if line.indirect => "  ; through a pointer".into(),
        None if callees.is_empty() => String::new(),
        None => format!("  ; calls {}", callees.join(" or ")),
    }
}
