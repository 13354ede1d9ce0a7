//! Checking, printing and converting kernel metadata of any generation.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_abi::names::printable;
use gfxlink_abi::problem::Problem;
use gfxlink_inspect::{ReadError, container};
use gfxlink_text::asm;
use gfxlink_text::metadata::{self, Reading, Remarks, Review};

use crate::assemble::{Assembly, Settings};
use crate::document_json::Json;
use crate::input::Contents;
use crate::scan::{Origin, Scan, Scanner, Selection};
use crate::text::{TextFile, describe_some, plain_message};
use crate::{Error, Message, Observer, Result, Source};

/// How to read metadata.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The dialect to convert it to.
    pub to: Option<Dialect>,
    /// Give JSON instead of YAML.
    pub json: bool,
    /// Give the YAML apart too, whatever `json` says.
    pub yaml_too: bool,
    /// For a binary: the code objects to read.
    pub selection: Selection,
    /// For assembly: how to read it. Its target also serves for metadata that names none.
    pub assembly: Settings,
}

/// The metadata of one code object or text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Document {
    /// Its dialect.
    pub dialect: Dialect,
    /// YAML or JSON.
    pub text: String,
    /// YAML, if the request has `yaml_too`.
    pub yaml: Option<String>,
}

/// What is kept of a [`Review`].
struct Printed {
    document: Option<Document>,
    problems: Vec<Problem>,
    remarks: Remarks,
}

/// The metadata in a binary, a folder, an assembly file or bare YAML.
///
/// Faulty metadata in a binary is returned beside its errors, as there is no other way to see it.
pub fn read(source: &Source<'_>, request: &Request, observer: &dyn Observer) -> Scan<Document> {
    let visit = |object: &CodeObject| request.of_object(object);
    let scanner = || Scanner::new(&request.selection, observer, &visit);
    let scan = match (!source.is_folder()).then(|| source.open()) {
        None => Ok(locate_problems(scanner().scan(std::slice::from_ref(source)))),
        Some(Ok(contents)) if container::is_recognised(&contents) => {
            Ok(locate_problems(scanner().scan_contents(source.name(), &contents)))
        }
        Some(contents) => {
            contents.and_then(|contents| request.of_text(source, &contents, observer))
        }
    };
    let Scan { found, mut messages, inputs, .. } = scan.unwrap_or_else(Scan::from);
    let remarks = found.iter().fold(Remarks::default(), |all, (_, one)| all.merge(&one.remarks));
    messages.extend(remarks.lines().map(|line| Message::note("text", printable(&line))));
    let found = found.into_iter().filter_map(|(origin, printed)| Some((origin, printed.document?)));
    Scan { found: found.collect(), messages, inputs, ..Scan::default() }
}

fn locate_problems(mut scan: Scan<Printed>) -> Scan<Printed> {
    let mut problems = Vec::new();
    for (origin, printed) in &mut scan.found {
        for mut problem in printed.problems.drain(..) {
            problem.message =
                format!("{origin}: {} (metadata byte {})", problem.message, problem.at);
            problems.push(problem);
        }
    }
    scan.messages
        .extend(describe_some(&problems, |problem| plain_message(problem, &problem.message)));
    scan
}

impl Request {
    fn of_object(&self, object: &CodeObject) -> Result<Printed, ReadError> {
        let reading = metadata::read_code_object(object)?;
        let mut machine = Machine::of(object)?;
        machine.target = machine.target.or(self.assembly.target);
        Ok(self.review(reading, &machine, Dialect::of_code_object(object.version())))
    }

    fn of_text(
        &self,
        source: &Source<'_>,
        contents: &Contents<'_>,
        observer: &dyn Observer,
    ) -> Result<Scan<Printed>> {
        let plain = TextFile::decode(source.name(), contents)?;
        let assembly = asm::has_directives(plain.text())
            .then(|| Assembly::new(source, contents, &plain, &self.assembly));
        let assembly = assembly.transpose()?;
        let (file, ((reading, machine), mut messages)) = if let Some(assembly) = &assembly {
            (&assembly.file, assembly.read(observer, asm::read_metadata)?)
        } else {
            let mut machine = Machine::default();
            machine.target = self.assembly.target;
            let reading =
                metadata::read_yaml(plain.text()).map_err(|problem| plain.refuse(problem))?;
            (&plain, ((Some(reading), machine), Vec::new()))
        };
        if reading.is_none() && !machine.has_kernels() {
            return Err(Error::at(
                source.name(),
                "there is no kernel metadata and no kernel header",
            ));
        }
        let printed = self.review(reading, &machine, None);
        messages.extend(file.messages(&printed.problems));
        if messages.iter().any(Message::is_error) {
            return Err(Error::Problems(messages));
        }
        let mut origin = Origin::whole_file(source.name());
        origin.target = machine.target.map(|target| target.to_string()).unwrap_or_default();
        Ok(Scan { found: vec![(origin, printed)], messages, ..Scan::default() })
    }

    fn review(
        &self,
        reading: Option<Reading>,
        machine: &Machine,
        native: Option<Dialect>,
    ) -> Printed {
        let Review { reading, problems, remarks, .. } = match reading {
            Some(reading) => Review::of(reading, machine, self.to),
            None => Review::derived(machine, self.to.or(native).unwrap_or(Dialect::Stats)),
        };
        let print = |reading: Reading| {
            let json = || {
                serde_json::to_string(&Json(&reading.program.to_document()))
                    .expect("keys are strings")
            };
            Document {
                dialect: reading.program.dialect,
                text: if self.json { json() } else { reading.to_yaml() },
                yaml: self.yaml_too.then(|| reading.to_yaml()),
            }
        };
        Printed { document: reading.map(print), problems, remarks }
    }
}
