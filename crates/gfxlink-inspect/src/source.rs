//! Where functions are in their source files, by a code object's debug information.

use std::borrow::Cow;

use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian};
use gfxlink_abi::code_object::{CodeObject, Section, Symbol};
use gfxlink_abi::compressed_section::inflate;
use gfxlink_abi::relocation::Type;
use object::elf;
use serde::Serialize;

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file's path when it was compiled.
    pub path: String,
    /// The line's number, from 1.
    pub line: u32,
}

/// The first line of each function that is `wanted`, in a linked or a relocatable file.
///
/// Lines are a courtesy: debug information that is absent or damaged gives none.
pub fn function_lines<'a>(
    object: &CodeObject<'a>,
    wanted: impl Fn(&Symbol) -> bool,
) -> Vec<(Symbol<'a>, SourceLine)> {
    let symbols = object.best_symbols().unwrap_or_default();
    let load =
        |name: &str| object.section_named(name).and_then(|it| contents(object, &it, &symbols));
    let Ok(sections) = DwarfSections::load(|id| {
        Ok::<_, std::convert::Infallible>(load(id.name()).unwrap_or_default())
    });
    let dwarf = sections.borrow(|section| EndianSlice::new(section, LittleEndian));
    let Ok(context) = addr2line::Context::from_dwarf(dwarf) else { return Vec::new() };
    let functions =
        symbols.iter().filter(|symbol| symbol.kind == elf::STT_FUNC.0 && wanted(symbol));
    let lines = functions.filter_map(|symbol| {
        let found = context.find_location(address(object, symbol)).ok()??;
        Some((*symbol, SourceLine { path: found.file?.into(), line: found.line? }))
    });
    lines.collect()
}

/// In a relocatable file all code starts at 0, so each section of it is given a range of its own.
fn address(object: &CodeObject, symbol: &Symbol) -> u64 {
    let section = symbol.section.filter(|_| !object.is_linked()).and_then(|at| object.section(at));
    let code = section.filter(|section| section.flags & elf::SHF_EXECINSTR.0 != 0);
    symbol.value.wrapping_add(code.map_or(0, |section| (section.index as u64) << 32))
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
            let value = address(object, symbols.get(entry.symbol as usize)?)
                .wrapping_add_signed(entry.addend);
            let size = kind.part().size();
            let field =
                bytes.to_mut().get_mut(usize::try_from(entry.offset).ok()?..)?.get_mut(..size)?;
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    Some(bytes)
}
