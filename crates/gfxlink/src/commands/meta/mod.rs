//! `gfxlink meta`: check, print and convert kernel metadata of any generation.

mod process;

use std::io::Write;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_abi::problem::Problem;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::container;
use gfxlink_text::{asm, metadata};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::binaries::{self, Origin};
use crate::failure::{Failure, Outcome};
use crate::input::{self, Contents};
use crate::text_file::{TextFile, report_each};
use crate::{assembler, json, terminal};
use process::{Processed, Remarks, Request};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A code object or a file that holds some, an assembly file, bare YAML, or `-`
    file: PathBuf,
    /// Convert to this dialect
    #[arg(long, value_name = "DIALECT", value_parser = dialect_parser())]
    to: Option<Dialect>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: binaries::Selection,
    #[command(flatten)]
    flags: assembler::Flags,
}

fn dialect_parser() -> impl TypedValueParser<Value = Dialect> {
    PossibleValuesParser::new(Dialect::ALL.iter().map(|dialect| dialect.name()))
        .try_map(|name| Dialect::from_name(&name).ok_or("unknown dialect"))
}

pub(crate) fn run(args: Args) -> Outcome {
    let contents = input::open(&args.file)?;
    let request = Request { to: args.to, json: args.json };
    if !container::is_recognised(&contents) {
        let file = TextFile::decode(&args.file, &contents)?;
        let result = from_text(&args, &args.flags.with_includes(&file, &args.file), request)?;
        return print(&[result], args.json);
    }
    // Faulty metadata in a binary is still printed, as there is no other way to see it.
    let (results, outcome) = from_binary(&args, &contents, request);
    print(&results, args.json)?;
    outcome
}

type Found = (Origin, Processed);

fn from_text(args: &Args, file: &TextFile, request: Request) -> Outcome<Found> {
    let (reading, machine) = if asm::has_directives(&file.text) {
        let assembler = args.flags.find(&args.file);
        file.accept(asm::read_metadata(&file.text, &args.flags.options(), assembler.as_deref()))?
    } else {
        let mut machine = Machine::default();
        machine.target = args.flags.mcpu;
        (Some(metadata::read_yaml(&file.text).map_err(|problem| file.refuse(problem))?), machine)
    };
    if reading.is_none() && !machine.has_kernels() {
        return Err(Failure::at(&args.file, "there is no kernel metadata and no kernel header"));
    }
    let processed = request.process(reading, &machine, Dialect::Stats);
    file.report(&processed.problems)?;
    let mut origin = Origin::whole_file(&args.file);
    origin.target = machine.target.map(|target| target.to_string()).unwrap_or_default();
    Ok((origin, processed))
}

fn from_binary(args: &Args, contents: &Contents, request: Request) -> (Vec<Found>, Outcome) {
    let scan = binaries::scan_contents(&args.file, contents, &args.selection, |object| {
        from_object(object, args, request)
    });
    let located = scan.found.iter().flat_map(|(origin, processed)| {
        processed.problems.iter().cloned().map(move |mut problem| {
            problem.message = format!("{origin}: {}", in_note(&problem));
            problem
        })
    });
    let outcome = report_each(&located.collect::<Vec<_>>(), |problem| {
        let say = if problem.is_error() { terminal::error } else { terminal::warning };
        say(terminal::plain(&problem.message));
    });
    let outcome = scan.outcome().and(outcome);
    (scan.found, outcome)
}

fn from_object(object: &CodeObject, args: &Args, request: Request) -> Result<Processed, ReadError> {
    let reading = metadata::read_code_object(object)?;
    let mut machine = Machine::of(object)?;
    machine.target = machine.target.or(args.flags.mcpu);
    let fallback = Dialect::of_code_object(object.version()).unwrap_or(Dialect::Stats);
    Ok(request.process(reading, &machine, fallback))
}

fn in_note(problem: &Problem) -> String {
    format!("{} (metadata byte {})", problem.message, problem.at)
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

fn print(results: &[Found], as_json: bool) -> Outcome {
    let remarks = results.iter().fold(Remarks::default(), |all, (_, one)| all.merge(&one.remarks));
    remarks.lines().for_each(|remark| terminal::note(terminal::plain(&remark)));

    let outputs = results.iter().filter_map(|(origin, done)| Some((origin, done.output.as_ref()?)));
    if as_json {
        let programs = outputs.filter_map(|(origin, (dialect, text))| {
            let target = Some(origin.target.as_str()).filter(|target| !target.is_empty());
            let metadata = serde_json::from_str(text).ok()?;
            Some(ProgramJson { origin, target, dialect: dialect.name(), metadata })
        });
        return json::print(&Listing { programs: programs.collect() });
    }
    let mut out = terminal::stdout();
    for (origin, (dialect, text)) in outputs {
        if results.len() > 1 {
            writeln!(out, "# {origin}: {}, {dialect}", terminal::plain(&origin.target))?;
        }
        out.write_all(text.as_bytes())?;
    }
    Ok(out.flush()?)
}
