//! The `argumentInfo` of machine IR, from its text or from the descriptors of kernels.

use std::collections::{BTreeSet, HashSet};

use gfxlink_abi::code_object::{CodeObject, Setup};
use gfxlink_abi::header::Header;
use gfxlink_abi::metadata::Value;
use gfxlink_abi::target::Processor;
use gfxlink_inspect::ReadError;
use gfxlink_text::mir::{self, Function, Location, Options};
use serde_json::json;

use crate::document_json::Json;
use crate::scan::{self, Selection};
use crate::text::TextFile;
use crate::{Error, Message, Observer, Result, Source, words};

/// Some functions' arguments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Functions {
    /// In the order of the input.
    pub functions: Vec<Function>,
    /// Their processor, if they are the kernels of a binary.
    pub processor: Option<Processor>,
    /// The warnings and notes.
    pub warnings: Vec<Message>,
}

/// Reads a MIR file.
///
/// # Errors
/// If it cannot be read, or has mistakes.
pub fn read(source: &Source<'_>, options: &Options) -> Result<Functions> {
    let file = TextFile::decode(source.name(), &source.open()?)?;
    let (functions, warnings) = file.accept(mir::read(file.text(), options))?;
    Ok(Functions { functions, processor: None, warnings })
}

/// What the descriptor of each kernel in a binary implies.
///
/// # Errors
/// If it cannot be read, or its selected kernels are not for exactly one target.
pub fn of_kernels(
    source: &Source<'_>,
    selection: &Selection,
    observer: &dyn Observer,
) -> Result<Functions> {
    let mut scan = scan::scan(std::slice::from_ref(source), selection, observer, read_kernels);
    if scan.failed() {
        return Err(Error::Problems(scan.messages));
    }
    // A GPU's name also matches its generic code, which must not make it ambiguous.
    let is_named = |target: &str| selection.targets.iter().any(|it| it.is_exactly(target));
    if scan.found.iter().any(|(origin, _)| is_named(&origin.target)) {
        scan.found.retain(|(origin, _)| is_named(&origin.target));
    }
    let targets: BTreeSet<_> = scan.found.iter().map(|(origin, _)| &origin.target).collect();
    if targets.len() > 1 {
        return Err(Error::at(
            source.name(),
            format_args!("choose one of {} with --target", words::list(targets)),
        ));
    }
    let processor = scan.found.first().map(|(_, (_, processor))| *processor);
    let mut names = HashSet::new();
    let kernels = scan.found.into_iter().flat_map(|(_, (kernels, _))| kernels);
    let functions: Vec<_> = kernels.filter(|kernel| names.insert(kernel.name.clone())).collect();
    if functions.is_empty() {
        return Err(Error::at(source.name(), "there is no kernel"));
    }
    Ok(Functions { functions, processor, warnings: scan.messages })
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

/// An item of `functions` in `mir --json`.
pub fn to_json(function: &Function) -> serde_json::Value {
    let arguments = function.arguments.iter().map(|(argument, value)| {
        let (register, offset) = match &value.location {
            Location::Register(register) => (Some(register.to_string()), None),
            Location::Stack(offset) => (None, Some(offset)),
        };
        json!({ "name": argument.key(), "reg": register, "offset": offset, "mask": value.mask })
    });
    let fields = Value::Map(function.fields().to_vec()).into();
    json!({ "name": function.name, "arguments": arguments.collect::<Vec<_>>(), "fields": Json(&fields) })
}
