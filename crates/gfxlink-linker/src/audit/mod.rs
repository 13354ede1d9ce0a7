//! Reads the instructions that no compiler vouches for.
//!
//! Two things are taken on trust otherwise: a record that was written by hand, and that code
//! without records stays within its file. Objects that a compiler wrote with records are not read.

mod pointers;
mod records;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_isa::{Entry, Image, Location};
use hashbrown::HashMap;

use crate::Input;
use crate::graph::CallGraph;
use crate::ids::{FileId, IdVec};
use crate::parse::symbols::Spot;
use crate::program::{Program, Root};
use crate::report::Report;
use crate::scan::References;

pub(crate) struct Audit<'s, 'a> {
    pub(crate) inputs: &'a [Input<'a>],
    pub(crate) program: &'s Program<'a>,
    pub(crate) references: &'s IdVec<FileId, References<'a>>,
    pub(crate) roots: &'s [Root],
    pub(crate) calls: &'s CallGraph,
}

impl<'a> Audit<'_, 'a> {
    pub(crate) fn report(&self, report: &mut Report) {
        records::check(self, report);
        pointers::check(self, report);
    }

    /// Whether a file's records or data show that it takes the address of a function.
    fn shows_pointers(&self, file: FileId) -> bool {
        let References { type_ids, mentioned, .. } = &self.references[file];
        !type_ids.is_empty() || !mentioned.is_empty()
    }

    fn code(&self, file: FileId) -> Option<Code<'a>> {
        let object =
            CodeObject::parse(self.inputs[self.program.objects[file].input].bytes()).ok()?;
        let (image, processor) = (Image::new(&object).ok()?, self.program.platform.processor());
        let kernels = object.kernels().ok()?;
        let kernels = kernels.iter().filter_map(|kernel| Entry::kernel(&image, kernel, processor));
        Some(Code { kernels: kernels.map(|entry| (entry.address, entry)).collect(), image })
    }
}

/// One file's machine code.
struct Code<'a> {
    image: Image<'a>,
    /// By their addresses.
    kernels: HashMap<u32, Entry>,
}

impl Code<'_> {
    fn address(&self, Spot { section, offset }: Spot) -> Option<u32> {
        self.image.address_of(Location { section: section as usize, address: offset })
    }

    /// An address outside the code lies in no section.
    fn spot(&self, address: u32) -> Spot {
        let spot = |it: Location| Spot { section: it.section as u32, offset: it.address };
        self.image.locate(address).map_or(Spot { section: 0, offset: 0 }, spot)
    }
}
