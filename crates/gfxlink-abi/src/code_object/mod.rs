//! A borrowed view of a code object: an AMDGPU ELF file of version 1 to 6, relocatable or linked.
//!
//! Parsing reads the headers and the notes. Everything else is read on request, so that looking
//! into a mapped file touches few of its pages.

mod identity;
mod kernel;
mod tables;
#[cfg(test)]
mod tests;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};

pub use identity::{OS_ABI_HSA, target_of_isa_version};
pub use kernel::{DESCRIPTOR_SUFFIX, KernelCode, Setup};
pub use tables::{Relocation, Section, Segment, Symbol, SymbolTable};

use crate::note::{self, Note};
use crate::target::{Target, TargetError};

type Header = FileHeader64<LE>;

/// Why bytes are not a readable code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeObjectError {
    /// They are not a 64-bit little-endian ELF file for an AMD GPU.
    #[error("not an AMD GPU code object")]
    NotCodeObject,
    /// The file is for a graphics runtime (PAL or Mesa), or for none.
    #[error("the code object is not for the HSA runtime (its OS ABI is {0}, not {OS_ABI_HSA})")]
    NotHsa(u8),
    /// The file is of a later version.
    #[error("code object version {0} is newer than gfxlink, which reads versions 1 to 6")]
    NewerVersion(u32),
    /// A part of the file is out of bounds or inconsistent.
    #[error("damaged code object: {0}")]
    Damaged(String),
}

type Result<T, E = CodeObjectError> = std::result::Result<T, E>;

fn damaged(cause: impl ToString) -> CodeObjectError {
    CodeObjectError::Damaged(cause.to_string())
}

/// A code object whose headers and notes are sound.
#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    segments: &'a [ProgramHeader64<LE>],
    notes: Vec<Note<'a>>,
    version: u8,
}

impl<'a> CodeObject<'a> {
    /// Whether `bytes` start like a code object, of any version.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(b"\x7fELF\x02\x01\x01") && bytes.get(18..20) == Some(&[224, 0])
    }

    /// The length of the code object at the start of `bytes`, if its tables fit in them.
    pub fn extent(bytes: &[u8]) -> Option<usize> {
        let header = Header::parse(bytes).ok().filter(|_| Self::has_magic(bytes))?;
        let sections = header.section_headers(LE, bytes).ok().filter(|all| !all.is_empty())?;
        let segments = header.program_headers(LE, bytes).ok()?;
        let tables = [
            (header.e_shoff(LE), size_of_val(sections) as u64),
            (header.e_phoff(LE), size_of_val(segments) as u64),
        ];
        let contents = sections.iter().skip(1).filter_map(|section| section.file_range(LE));
        let ends = contents.chain(tables).map(|(offset, size)| offset.saturating_add(size));
        usize::try_from(ends.max()?).ok().filter(|&end| end <= bytes.len())
    }

    /// Reads the headers and the notes. `bytes` need no alignment.
    ///
    /// # Errors
    /// If this is no HSA code object of version 1 to 6, or a table, section or note is cut short.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !Self::has_magic(bytes) {
            return Err(CodeObjectError::NotCodeObject);
        }
        let header = Header::parse(bytes).map_err(|_| damaged("the ELF header is cut short"))?;
        let sections = header.sections(LE, bytes).map_err(|cause| {
            damaged(format_args!("its section table is cut short or wrong ({cause})"))
        })?;
        let segments = header.program_headers(LE, bytes).map_err(damaged)?;
        let mut object = Self { bytes, header, sections, segments, notes: Vec::new(), version: 0 };
        object.check_sections()?;
        object.notes = object.read_notes()?;
        object.version = identity::version(header.e_ident(), &object.notes)?;
        Ok(object)
    }

    fn check_sections(&self) -> Result<()> {
        let mut sections = self.sections.enumerate().skip(1);
        match sections.find(|(_, section)| section.data(LE, self.bytes).is_err()) {
            Some((index, _)) => Err(damaged(format_args!("section {index} ends outside the file"))),
            None => Ok(()),
        }
    }

    fn read_notes(&self) -> Result<Vec<Note<'a>>> {
        let in_sections = self.sections.iter().filter(|s| s.sh_type(LE) == elf::SHT_NOTE);
        let mut areas: Vec<_> = in_sections.filter_map(|s| s.data(LE, self.bytes).ok()).collect();
        if areas.is_empty() {
            for segment in self.segments.iter().filter(|s| s.p_type(LE) == elf::PT_NOTE) {
                let data = segment.data(LE, self.bytes);
                areas.push(data.map_err(|()| damaged("a note segment ends outside the file"))?);
            }
        }
        if areas.iter().map(|area| area.len()).sum::<usize>() > self.bytes.len() {
            return Err(damaged("its notes overlap"));
        }
        areas.into_iter().flat_map(note::notes).map(|note| note.map_err(damaged)).collect()
    }

    /// The whole file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The code object version, from 1 to 6.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// The ELF header's `e_flags`.
    pub fn e_flags(&self) -> u32 {
        self.header.e_flags(LE).0
    }

    /// Whether a linker made the file (`ET_DYN` or `ET_EXEC`).
    pub fn is_linked(&self) -> bool {
        [elf::ET_DYN, elf::ET_EXEC].contains(&self.header.e_type(LE))
    }

    /// The target, from `e_flags` or, where an early file leaves them 0, from its notes.
    ///
    /// # Errors
    /// If gfxlink does not know the processor. The rest of the file can still be read.
    pub fn target(&self) -> Result<Target, TargetError> {
        identity::target(self.e_flags(), self.version, &self.notes)
    }

    /// Every note of every note section, or of every note segment if there is no such section.
    pub fn notes(&self) -> &[Note<'a>] {
        &self.notes
    }
}
