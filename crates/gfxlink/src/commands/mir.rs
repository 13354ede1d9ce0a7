//! `gfxlink mir`: check, print and explain `argumentInfo`.

use std::io::Write;
use std::path::PathBuf;

use gfxlink_abi::names::demangle;
use gfxlink_abi::target::Target;
use gfxlink_driver::mir::{Functions, of_kernels, read, to_json};
use gfxlink_text::mir::{self, Function};
use serde_json::json;

use crate::failure::Outcome;
use crate::selection::SelectionFlags;
use crate::watcher::Watcher;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A MIR file, or `-`
    #[arg(value_name = "FILE.mir", required_unless_present = "from")]
    file: Option<PathBuf>,
    /// Write the argumentInfo that each kernel's descriptor implies, as a MIR file
    #[arg(long, value_name = "CODE_OBJECT", conflicts_with_all = ["file", "abi", "mcpu"])]
    from: Option<PathBuf>,
    /// Leave out the fields that have their defaults
    #[arg(long)]
    simplify: bool,
    /// Whose keys and defaults apply
    #[arg(long, value_enum, default_value = "current")]
    abi: Abi,
    /// Warn of registers that this processor lacks [default: what the IR says]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<Target>,
    /// Draw which register and bits hold what
    #[arg(long)]
    explain: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "explain")]
    json: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Abi {
    /// LLVM 22's
    Current,
    /// The original ones
    Llvm9,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut options = mir::Options::default();
    options.abi = if args.abi == Abi::Llvm9 { mir::Abi::Llvm9 } else { mir::Abi::Current };
    options.processor = args.mcpu.map(|target| target.processor);
    let Functions { functions, processor, warnings, .. } = match args.from {
        Some(path) => {
            Watcher::watch(|watcher| of_kernels(&path.into(), &args.selection.selection(), watcher))
        }
        None => read(&args.file.unwrap_or("-".into()).into(), &options),
    }?;
    terminal::messages(&warnings);
    if args.json {
        return json::print(
            &json!({ "functions": functions.iter().map(to_json).collect::<Vec<_>>() }),
        );
    }
    let each =
        |print: &dyn Fn(&Function) -> String| functions.iter().map(print).collect::<Vec<_>>();
    let text = match processor {
        _ if args.explain => {
            each(&|f| format!("{}\n{}", terminal::plain(&demangle(&f.name)), f.explain()))
                .join("\n")
        }
        Some(processor) => mir::print_kernels(&functions, processor.name()),
        None => each(&|function| function.print(args.simplify)).join("---\n"),
    };
    let mut out = terminal::stdout();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}
