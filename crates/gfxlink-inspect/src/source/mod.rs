//! What a code object's debug information tells: source lines, inlined functions and the names of
//! variables. All of it is a courtesy: information that is absent or damaged gives nothing.

mod inlined;
mod variables;

use std::borrow::Cow;
use std::sync::Arc;

use addr2line::Context;
use addr2line::gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian};
use gfxlink_abi::code_object::{CodeObject, Section, Symbol};
use gfxlink_abi::compressed_section::inflate;
use gfxlink_abi::relocation::Type;
use gfxlink_isa::Location;
use object::elf;
use serde::Serialize;

pub use inlined::{Share, Shares, largest_shares};
pub use variables::{SharedVariable, Variables};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file's path when it was compiled.
    pub path: String,
    /// The line's number, from 1.
    pub line: u32,
}

/// The file's name without its folder, and the line.
impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

impl SourceLine {
    /// The last part of the path.
    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Line 0 stands for code that the compiler made up.
    fn of(location: &addr2line::Location) -> Option<Self> {
        Some(Self { path: location.file?.into(), line: location.line.filter(|&line| line > 0)? })
    }
}

/// The debug sections of a linked or a relocatable file, ready to be [read](Self::read).
pub struct DebugSections<'a> {
    sections: DwarfSections<Cow<'a, [u8]>>,
    is_relocatable: bool,
}

impl<'a> DebugSections<'a> {
    /// Inflates and relocates them, if there are any.
    pub fn load(object: &CodeObject<'a>) -> Option<Self> {
        object.section_named(".debug_info")?;
        let symbols = object.best_symbols().unwrap_or_default();
        let load =
            |name: &str| object.section_named(name).and_then(|it| contents(object, &it, &symbols));
        let Ok(sections) = DwarfSections::load(|id| {
            Ok::<_, std::convert::Infallible>(load(id.name()).unwrap_or_default())
        });
        Some(Self { sections, is_relocatable: !object.is_linked() })
    }

    /// Their contents, unless they are damaged.
    pub fn read(&self) -> Option<DebugInfo<'_>> {
        let dwarf =
            Arc::new(self.sections.borrow(|section| EndianSlice::new(section, LittleEndian)));
        let context = Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(DebugInfo { dwarf, context, is_relocatable: self.is_relocatable })
    }
}

/// One code object's debug information.
pub struct DebugInfo<'a> {
    dwarf: Arc<Dwarf<Reader<'a>>>,
    context: Context<Reader<'a>>,
    is_relocatable: bool,
}

impl DebugInfo<'_> {
    fn address(&self, location: Location) -> u64 {
        address(self.is_relocatable, location)
    }

    /// The line that an instruction came from.
    pub fn line(&self, location: Location) -> Option<SourceLine> {
        SourceLine::of(&self.context.find_location(self.address(location)).ok()??)
    }
}

/// In a relocatable file all code starts at 0, so each section of it is given a range of its own.
fn address(is_relocatable: bool, Location { section, address }: Location) -> u64 {
    address.wrapping_add(if is_relocatable { (section as u64) << 32 } else { 0 })
}

fn address_of_symbol(object: &CodeObject, symbol: &Symbol) -> u64 {
    let section = symbol.section.and_then(|at| object.section(at));
    let code = section.filter(|section| section.flags & elf::SHF_EXECINSTR.0 != 0);
    code.map_or(symbol.value, |it| {
        address(true, Location { section: it.index, address: symbol.value })
    })
}

/// A section's bytes, inflated and relocated.
fn contents<'a>(
    object: &CodeObject<'a>,
    section: &Section<'a>,
    symbols: &[Symbol],
) -> Option<Cow<'a, [u8]>> {
    let is_compressed = section.flags & elf::SHF_COMPRESSED.0 != 0;
    let mut bytes = if is_compressed {
        Cow::Owned(inflate(section.data).ok()?.bytes)
    } else {
        section.data.into()
    };
    let applies =
        |table: &Section| table.kind == elf::SHT_RELA.0 && table.info as usize == section.index;
    let table = object.sections().find(applies).filter(|_| !object.is_linked());
    for entry in table.iter().flat_map(Section::relocations) {
        if let Some(kind @ (Type::Abs32 | Type::Abs64)) = Type::from_number(entry.kind) {
            let value = address_of_symbol(object, symbols.get(entry.symbol as usize)?)
                .wrapping_add_signed(entry.addend);
            let size = kind.part().size();
            let field =
                bytes.to_mut().get_mut(usize::try_from(entry.offset).ok()?..)?.get_mut(..size)?;
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    Some(bytes)
}
