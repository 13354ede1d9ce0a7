//! `gfxlink meta`: check, print and convert kernel metadata of any generation.

use std::io::Write;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::metadata::Dialect;
use gfxlink_driver::metadata::{self, Document, Request};
use gfxlink_driver::scan::Origin;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::assembly::AssemblyFlags;
use crate::failure::{Outcome, conclude};
use crate::selection::SelectionFlags;
use crate::watcher::Watcher;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A code object, a file or folder that holds some, an assembly file, bare YAML, or `-`
    file: PathBuf,
    /// Convert to this dialect
    #[arg(long, value_name = "DIALECT", value_parser = dialect_parser())]
    to: Option<Dialect>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    flags: AssemblyFlags,
}

fn dialect_parser() -> impl TypedValueParser<Value = Dialect> {
    PossibleValuesParser::new(Dialect::ALL.iter().map(|dialect| dialect.name()))
        .try_map(|name| Dialect::from_name(&name).ok_or("unknown dialect"))
}

pub(crate) fn run(args: Args) -> Outcome {
    let Args { file, to, json, selection, flags } = args;
    let request = Request {
        to,
        json,
        yaml_too: false,
        selection: selection.selection(),
        assembly: flags.settings(None),
    };
    let scan = Watcher::watch(|watcher| metadata::read(&file.into(), &request, watcher));
    let has_nothing = scan.found.is_empty() && scan.failed();
    conclude(&scan.messages, false, || if has_nothing { Ok(()) } else { print(&scan.found, json) })
}

#[derive(Serialize)]
struct Listing<'a> {
    programs: Vec<ProgramJson<'a>>,
}

#[derive(Serialize)]
struct ProgramJson<'a> {
    #[serde(flatten)]
    origin: &'a Origin,
    target: Option<&'a str>,
    dialect: &'static str,
    metadata: &'a RawValue,
}

fn print(results: &[(Origin, Document)], as_json: bool) -> Outcome {
    if as_json {
        let programs = results.iter().filter_map(|(origin, Document { dialect, text, .. })| {
            let target = Some(origin.target.as_str()).filter(|target| !target.is_empty());
            let metadata = serde_json::from_str(text).ok()?;
            Some(ProgramJson { origin, target, dialect: dialect.name(), metadata })
        });
        return json::print(&Listing { programs: programs.collect() });
    }
    let mut out = terminal::stdout();
    for (origin, Document { dialect, text, .. }) in results {
        if results.len() > 1 {
            writeln!(out, "# {origin}: {}, {dialect}", terminal::plain(&origin.target))?;
        }
        out.write_all(text.as_bytes())?;
    }
    Ok(out.flush()?)
}
