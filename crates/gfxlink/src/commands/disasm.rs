//! `gfxlink disasm`.

use std::io::{self, Write};
use std::path::PathBuf;

use gfxlink_driver::disassemble::{KernelCode, Request, disassemble};
use gfxlink_inspect::listing::{Line, Listing};

use crate::failure::{Outcome, conclude};
use crate::selection::{SelectionFlags, sources};
use crate::watcher::Watcher;
use crate::{json, terminal, words};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A mangled or demangled name, or a part that only one kernel's name has
    kernel: String,
    /// Code objects, executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionFlags,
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

pub(crate) fn run(args: Args) -> Outcome {
    let Args { kernel, callees, objdump, .. } = args;
    let request = Request {
        kernel,
        sources: sources(&args.files),
        selection: args.selection.selection(),
        callees,
        objdump,
    };
    let code = Watcher::watch(|watcher| disassemble(&request, watcher))?;
    conclude(&code.messages, false, || {
        if args.json { json::print(&code) } else { Ok(print(&code.kernels)?) }
    })
}

fn print(copies: &[KernelCode]) -> io::Result<()> {
    let mut out = terminal::stdout();
    let name = |symbol: &str| terminal::plain(&words::short_name(symbol)).into_owned();
    for (index, KernelCode { origin, target, name: kernel, functions, .. }) in
        copies.iter().enumerate()
    {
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
