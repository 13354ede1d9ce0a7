//! Reading one object: checked, borrowed views of all that the later phases use.

pub(crate) mod frames;
mod header;
pub(crate) mod metadata;
pub(crate) mod records;
pub(crate) mod relocation;
pub(crate) mod sections;
pub(crate) mod symbols;

use gfxlink_abi::info;
use gfxlink_abi::note::{self, Note};

use crate::diagnostic::{Cause, Diagnostic, text};
use crate::ids::{FileId, IdVec};
use crate::options::{Options, Strip};
use crate::prefetch::fetch_with;
use crate::{Input, parallel};
pub(crate) use header::{Header, OS_ABI_HSA, is_amdgpu_object};
use metadata::Metadata;
use records::Records;
use relocation::Relocation;
use sections::{Group, Role, Section};
use symbols::{Spot, SymbolTable};

pub(crate) type Objects<'a> = IdVec<FileId, Object<'a>>;

/// What is wrong with a file, without the file's name.
pub(crate) type Damage = String;

pub(crate) struct Object<'a> {
    /// The position among the caller's inputs.
    pub(crate) input: usize,
    pub(crate) name: &'a str,
    /// See [`Input::compiled`].
    pub(crate) sources: &'a [(String, String)],
    /// The file, or for bitcode the names of its symbols.
    pub(crate) bytes: &'a [u8],
    pub(crate) header: Header,
    pub(crate) sections: Vec<Section<'a>>,
    pub(crate) groups: Vec<Group<'a>>,
    pub(crate) symbols: SymbolTable<'a>,
    pub(crate) records: Records<'a>,
    pub(crate) metadata: Metadata<'a>,
}

impl<'a> Object<'a> {
    /// Reads the input that has this position.
    pub(crate) fn of_input(
        index: usize,
        input: &'a Input<'_>,
        options: &Options,
    ) -> Result<Self, Box<Diagnostic>> {
        Self::read(index, input, options)
            .map_err(|damage| Diagnostic::in_file(Cause::BadInput, input.name(), damage).into())
    }

    fn read(index: usize, input: &'a Input<'_>, options: &Options) -> Result<Self, Damage> {
        let (header, table) = header::read(input.bytes())?;
        let mut sections = sections::read(&table, options.strip >= Strip::Debug)?;
        let symbols = SymbolTable::read(&table, &mut sections)?;
        let groups = sections::groups(&table, &sections, &symbols)?;
        let records = Records::read(&sections, &symbols)
            .map_err(|damage| format!("{}: {damage}", info::SECTION))?;
        let notes = sections.iter().filter(|section| section.role == Role::Metadata);
        let metadata = Metadata::read(notes.filter_map(Section::borrowed_bytes))
            .map_err(|damage| format!("the metadata note: {damage}"))?;
        let (name, sources) = (input.name(), input.sources);
        Ok(Self {
            input: index,
            name,
            sources,
            bytes: input.bytes(),
            header,
            sections,
            groups,
            symbols,
            records,
            metadata,
        })
    }

    /// What messages call the file of the function that has this symbol.
    pub(crate) fn source_of(&self, symbol: Option<u32>) -> &'a str {
        let find = |symbol| {
            let name = self.symbols.name(symbol);
            self.sources.binary_search_by_key(&name, |(own, _)| own.as_bytes()).ok()
        };
        let found = symbol.filter(|_| !self.sources.is_empty()).and_then(find);
        found.map_or(self.name, |at| &self.sources[at].1)
    }

    /// Whether both are one file, under one name or two. Of bitcode, only the symbols are known.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        let (own, others) = (self.name.rsplit('/').next(), other.name.rsplit('/').next());
        self.bytes == other.bytes && (self.header.code_object_version != 0 || own == others)
    }

    /// Whether its compiler settled its kernels' needs, instead of recording each function's.
    pub(crate) fn is_finished(&self) -> bool {
        self.records.list.is_empty()
    }

    /// The notes that stand for its metadata, if it is of code object version 2.
    pub(crate) fn version_2_notes(&self) -> impl Iterator<Item = Note<'_>> {
        let sections = self.sections.iter().filter(|section| section.name == b".note");
        let notes = sections.flat_map(|section| note::notes(&section.bytes).flatten());
        notes.filter(|note| note.owner == note::OWNER_AMD)
    }

    pub(crate) fn section(&self, index: u32) -> &Section<'a> {
        &self.sections[index as usize]
    }

    /// A section's relocations, each checked as it is read.
    #[inline]
    pub(crate) fn relocations(
        &self,
        section: u32,
    ) -> impl Iterator<Item = Result<Relocation, Box<Diagnostic>>> {
        let section = self.section(section);
        let (size, symbols) = (section.bytes.len(), self.symbols.len());
        section.fetch_relocations();
        section.relocations.iter().map(
            // As a call, it returns through memory in pieces that the processor stalls on.
            #[inline(always)]
            move |raw| {
                Relocation::read(raw, size, symbols)
                    .map_err(|damage| self.damaged_in(section, damage))
            },
        )
    }

    #[cold]
    fn damaged_in(&self, section: &Section<'_>, damage: Damage) -> Box<Diagnostic> {
        self.damaged(format!("section {}: {damage}", text(section.name)))
    }

    /// Brings the list of sections and the defined symbols into the cache.
    pub(crate) fn fetch(&self) {
        fetch_with(&self.sections, |section| section.role);
        self.symbols.fetch_defined();
    }

    /// Such as `.text+0x40`.
    pub(crate) fn describe(&self, spot: Spot) -> String {
        format!("{}+{:#x}", text(self.section(spot.section).name), spot.offset)
    }

    pub(crate) fn damaged(&self, damage: impl std::fmt::Display) -> Box<Diagnostic> {
        Diagnostic::in_file(Cause::BadInput, self.name, damage).into()
    }
}

/// Reads the inputs with these positions.
pub(crate) fn objects<'a>(
    inputs: &'a [Input<'_>],
    chosen: &[usize],
    options: &Options,
) -> Vec<Result<Object<'a>, Box<Diagnostic>>> {
    parallel::map(chosen, |_, &index| Object::of_input(index, &inputs[index], options))
}

/// An object's global symbols with their names. The rest of it need not be fit to link.
pub(crate) fn globals(
    bytes: &[u8],
) -> Result<impl Iterator<Item = (&[u8], &symbols::Symbol)>, Damage> {
    let symbols = SymbolTable::unchecked(&header::read_table(bytes)?)?;
    Ok(symbols.globals().map(move |index| (symbols.name(index), symbols.get(index))))
}

/// The text at an offset of a string table.
#[inline]
fn string_at(table: &[u8], offset: u32) -> Option<&[u8]> {
    let rest = table.get(offset as usize..)?;
    // Given more, `memchr` reads well ahead, into cache lines that nobody has fetched.
    let (near, far) = rest.split_at(rest.len().min(127));
    let end = memchr::memchr(0, near).or_else(|| Some(near.len() + memchr::memchr(0, far)?))?;
    Some(&rest[..end])
}

/// Takes an unsigned LEB128 number off the front.
#[inline]
pub(crate) fn leb128(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..70).step_by(7) {
        let &byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_of_any_length_ends_at_its_first_nul() {
        for length in 0..300 {
            let name = vec![b'x'; length];
            let table = [&b"\0"[..], &name, b"\0next\0"].concat();
            assert_eq!(super::string_at(&table, 1), Some(&name[..]));
            assert_eq!(super::string_at(&name, 0), None);
        }
    }
}
