//! What listing, checking and auditing a code object all start from.

use gfxlink_abi::code_object::{CodeObject, KernelCode};
use gfxlink_abi::metadata::Program;

use super::stated::{self, StatedNote};
use crate::ReadError;

/// A code object's metadata and descriptors, read once for several questions.
pub struct Parsed<'o, 'a> {
    pub(crate) object: &'o CodeObject<'a>,
    pub(crate) notes: Vec<StatedNote<'a>>,
    pub(crate) code: Vec<KernelCode<'a>>,
    /// Before version 3 the notes come from the whole model, which is too costly to make again.
    pub(crate) program: Option<Program>,
}

impl<'o, 'a> Parsed<'o, 'a> {
    /// Reads them.
    ///
    /// # Errors
    /// If the metadata or the symbols are damaged.
    pub fn new(object: &'o CodeObject<'a>) -> Result<Self, ReadError> {
        let program = if object.version() < 3 { stated::program(object)? } else { None };
        let notes = match &program {
            Some(program) => vec![stated::early(program)],
            None => stated::notes(object)?,
        };
        Ok(Self { object, notes, code: object.kernels()?, program })
    }
}
