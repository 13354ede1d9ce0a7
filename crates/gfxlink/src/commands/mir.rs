//! `gfxlink mir`: check, print and explain `argumentInfo`.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use gfxlink_abi::code_object::{CodeObject, Setup};
use gfxlink_abi::header::Header;
use gfxlink_abi::metadata::Value;
use gfxlink_abi::names::demangle;
use gfxlink_abi::target::{Processor, Target};
use gfxlink_inspect::ReadError;
use gfxlink_text::mir::{self, Function, Location};
use serde_json::json;

use crate::document_json::Document;
use crate::failure::{Failure, Outcome};
use crate::text_file::TextFile;
use crate::{binaries, json, terminal, words};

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
    selection: binaries::Selection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Abi {
    /// LLVM 22's
    Current,
    /// The original ones
    Llvm9,
}

pub(crate) fn run(args: Args) -> Outcome {
    let (functions, processor) = match (&args.from, &args.file) {
        (Some(path), _) => kernels_of(path, &args.selection).map(|(all, one)| (all, Some(one)))?,
        (None, path) => {
            let file = TextFile::open(path.as_deref().unwrap_or(Path::new("-")))?;
            let mut options = mir::Options::default();
            options.abi = if args.abi == Abi::Llvm9 { mir::Abi::Llvm9 } else { mir::Abi::Current };
            options.processor = args.mcpu.map(|target| target.processor);
            (file.accept(mir::read(&file.text, &options))?, None)
        }
    };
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

fn kernels_of(path: &Path, selection: &binaries::Selection) -> Outcome<(Vec<Function>, Processor)> {
    let mut scan = binaries::scan(&[path.into()], selection, read_kernels);
    scan.outcome()?;
    // A GPU's name also matches its generic code, which must not make it ambiguous.
    let is_named = |target: &str| selection.targets().iter().any(|it| it.is_exactly(target));
    if scan.found.iter().any(|(origin, _)| is_named(&origin.target)) {
        scan.found.retain(|(origin, _)| is_named(&origin.target));
    }
    let targets: BTreeSet<_> = scan.found.iter().map(|(origin, _)| &origin.target).collect();
    if targets.len() > 1 {
        let targets = words::list(targets);
        return Err(Failure::at(path, format_args!("choose one of {targets} with --target")));
    }
    let processor = scan.found.first().map(|(_, (_, processor))| *processor);
    let mut names = HashSet::new();
    let kernels = scan.found.into_iter().flat_map(|(_, (kernels, _))| kernels);
    let kernels: Vec<_> = kernels.filter(|kernel| names.insert(kernel.name.clone())).collect();
    let processor = processor.filter(|_| !kernels.is_empty());
    Ok((kernels, processor.ok_or_else(|| Failure::at(path, "there is no kernel"))?))
}

fn read_kernels(object: &CodeObject) -> Result<(Vec<Function>, Processor), ReadError> {
    let processor = object.target()?.processor;
    let kernels = object.kernels()?.into_iter().map(|kernel| {
        let descriptor = match kernel.setup {
            Setup::Descriptor(descriptor) => descriptor,
            Setup::Header(bytes) => Header(*bytes).to_descriptor(),
        };
        Function::of_kernel(&kernel.name, &descriptor, processor)
    });
    Ok((kernels.collect(), processor))
}

fn to_json(function: &Function) -> serde_json::Value {
    let arguments = function.arguments.iter().map(|(argument, value)| {
        let (register, offset) = match &value.location {
            Location::Register(register) => (Some(register.to_string()), None),
            Location::Stack(offset) => (None, Some(offset)),
        };
        json!({ "name": argument.key(), "reg": register, "offset": offset, "mask": value.mask })
    });
    let fields = Value::Map(function.fields().to_vec()).into();
    json!({ "name": function.name, "arguments": arguments.collect::<Vec<_>>(), "fields": Document(&fields) })
}
