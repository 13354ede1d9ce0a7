//! `gfxlink info`: the records of `.amdgpu.info` as directives, and type IDs.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;

use gfxlink_abi::info::{self, Function};
use gfxlink_driver::scan::{Origin, scan};
use gfxlink_driver::text::TextFile;
use gfxlink_text::asm::print_info;
use serde::Serialize;

use crate::failure::{Outcome, conclude};
use crate::selection::{SelectionFlags, sources};
use crate::watcher::Watcher;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Objects or archives, or `-`
    #[arg(value_name = "FILE", required_unless_present = "typeid")]
    files: Vec<PathBuf>,
    /// Print the type ID of a signature, such as 'double(double, i128)'
    #[arg(long, value_name = "SIGNATURE", conflicts_with = "files")]
    typeid: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub(crate) fn run(args: Args) -> Outcome {
    if let Some(signature) = &args.typeid {
        return print_type_id(signature, args.json);
    }
    let (sources, selection) = (sources(&args.files), args.selection.selection());
    let scan = Watcher::watch(|watcher| {
        scan(&sources, &selection, watcher, |object| Ok(info::read(object)?))
    });
    if !scan.failed() && scan.found.iter().all(|(_, functions)| functions.is_empty()) {
        terminal::note(
            "there are no records; clang 23 writes them into objects that it compiles with \
             `-mllvm -amdgpu-enable-object-linking`",
        );
    }
    conclude(&scan.messages, false, || print(&scan.found, args.json))
}

fn print(found: &[(Origin, Vec<Function>)], as_json: bool) -> Outcome {
    if as_json {
        return json::print(&Listing { objects: found.iter().map(ObjectJson::new).collect() });
    }
    let mut out = terminal::stdout();
    for (origin, functions) in found.iter().filter(|(_, functions)| !functions.is_empty()) {
        if found.len() > 1 {
            writeln!(out, "; {origin}")?;
        }
        out.write_all(print_info(functions).as_bytes())?;
    }
    Ok(out.flush()?)
}

fn print_type_id(signature: &str, as_json: bool) -> Outcome {
    let text = TextFile::new("--typeid", signature);
    let id = info::type_id_of_signature(text.text().trim_end())
        .map_err(|problem| text.refuse(problem))?;
    if as_json {
        return json::print(&serde_json::json!({ "type_id": id }));
    }
    let mut out = terminal::stdout();
    writeln!(out, "{id}")?;
    Ok(out.flush()?)
}

#[derive(Serialize)]
struct Listing<'a> {
    objects: Vec<ObjectJson<'a>>,
}

#[derive(Serialize)]
struct ObjectJson<'a> {
    #[serde(flatten)]
    origin: &'a Origin,
    target: &'a str,
    functions: Vec<FunctionJson<'a>>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    name: &'a str,
    flags: Option<u32>,
    sgprs: Option<u32>,
    vgprs: Option<u32>,
    agprs: Option<u32>,
    private_size: Option<u32>,
    uses: &'a [String],
    calls: &'a [String],
    indirect_calls: Vec<Cow<'a, str>>,
    type_ids: Vec<Cow<'a, str>>,
    other_entries: Vec<EntryJson<'a>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    kind: u8,
    bytes: &'a [u8],
}

impl<'a> ObjectJson<'a> {
    fn new((origin, functions): &'a (Origin, Vec<Function>)) -> Self {
        let functions = functions.iter().map(FunctionJson::new).collect();
        Self { origin, target: &origin.target, functions }
    }
}

impl<'a> FunctionJson<'a> {
    fn new(function: &'a Function) -> Self {
        let texts = |ids: &'a [Vec<u8>]| ids.iter().map(|id| String::from_utf8_lossy(id)).collect();
        let (resources, others) = (function.resources, function.other_entries.iter());
        Self {
            name: &function.name,
            flags: resources.map(|resources| resources.flags),
            sgprs: resources.map(|resources| resources.sgprs),
            vgprs: resources.map(|resources| resources.vgprs),
            agprs: resources.map(|resources| resources.agprs),
            private_size: resources.map(|resources| resources.private_size),
            uses: &function.uses,
            calls: &function.calls,
            indirect_calls: texts(&function.indirect_calls),
            type_ids: texts(&function.type_ids),
            other_entries: others.map(|(kind, bytes)| EntryJson { kind: *kind, bytes }).collect(),
        }
    }
}
