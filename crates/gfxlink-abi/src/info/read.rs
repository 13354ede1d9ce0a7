//! From an object's section, relocations and symbols to records.

use std::borrow::Cow;
use std::collections::HashMap;

use object::elf;

use super::{EntryError, Function, Item, Kind, Payload, SECTION, STRING_SECTION};
use super::{entries, string_at};
use crate::code_object::{CodeObject, CodeObjectError, Relocation, Symbol, SymbolTable};
use crate::relocation::Type;
use crate::sort::Sort;

/// How many times its own size the names and type IDs of an object's records may take.
const MAX_EXPANSION: usize = 256;

/// Why an object's records cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The symbol table is damaged.
    #[error(transparent)]
    Object(#[from] CodeObjectError),
    /// An entry is damaged.
    #[error("{SECTION}: {0}")]
    Entry(#[from] EntryError),
    /// The entry at this offset has no `R_AMDGPU_ABS64` relocation with a symbol.
    #[error("{SECTION}: the entry at offset {0} names no symbol")]
    NoSymbol(usize),
    /// The entry at this offset precedes the first function.
    #[error("{SECTION}: the entry at offset {0} belongs to no function")]
    NoFunction(usize),
    /// The entries repeat long names out of all proportion to the file.
    #[error("{SECTION}: its names take over {MAX_EXPANSION} times the size of the file")]
    TooLarge,
}

/// An object's records, in the order of the section; none if it has no such section.
///
/// A relocation against a section gets the name of the symbol at its place or, if there is none,
/// one such as `.text+8`.
///
/// # Errors
/// If the section, its relocations or the symbols are damaged.
pub fn read(object: &CodeObject) -> Result<Vec<Function>, ReadError> {
    let Some(section) = object.section_named(SECTION) else { return Ok(Vec::new()) };
    let strings = object.section_named(STRING_SECTION).map_or(&[][..], |section| section.data);
    let symbols = object.symbols(SymbolTable::Full)?;
    let names = Names::new(object, &symbols);
    let relocations: HashMap<_, _> = (object.sections())
        .find(|other| other.kind == elf::SHT_RELA.0 && other.info as usize == section.index)
        .into_iter()
        .flat_map(|table| table.relocations())
        .filter(|relocation| relocation.kind == Type::Abs64 as u32)
        .map(|relocation| (relocation.offset, relocation))
        .collect();

    let mut functions = Vec::new();
    let mut budget = object.bytes().len().saturating_mul(MAX_EXPANSION);
    let mut spend = |bytes| budget.checked_sub(bytes).map(|left| budget = left);
    for entry in entries(section.data) {
        let entry = entry?;
        let name;
        let item = match entry.kind().map(|kind| (kind, kind.payload())) {
            Some((kind, Payload::Symbol)) => {
                let relocation = relocations.get(&(entry.payload_offset() as u64));
                name = relocation
                    .and_then(|r| names.of(r))
                    .ok_or(ReadError::NoSymbol(entry.offset))?;
                spend(name.len()).ok_or(ReadError::TooLarge)?;
                Item::Symbol(kind, &name)
            }
            Some((kind, Payload::String)) => {
                let id = string_at(strings, entry.number())?;
                spend(id.len()).ok_or(ReadError::TooLarge)?;
                Item::String(kind, id)
            }
            Some((kind, Payload::Number)) => Item::Number(kind, entry.number()),
            None => Item::Other(entry.code, entry.payload),
        };
        match (item, functions.last_mut()) {
            (Item::Symbol(Kind::Function, name), _) => functions.push(Function::new(name)),
            (_, Some(function)) => function.push(item),
            (Item::Other(..), None) => {}
            (_, None) => return Err(ReadError::NoFunction(entry.offset)),
        }
    }
    Ok(functions)
}

struct Names<'o, 'a> {
    object: &'o CodeObject<'a>,
    symbols: &'o [Symbol<'a>],
    by_place: HashMap<(usize, u64), &'a [u8]>,
}

impl<'o, 'a> Names<'o, 'a> {
    fn new(object: &'o CodeObject<'a>, symbols: &'o [Symbol<'a>]) -> Self {
        let mut named: Vec<_> = symbols.iter().filter(|symbol| !symbol.name.is_empty()).collect();
        // The last one wins. Only a local symbol is replaced by its section in a relocation.
        named.reverse();
        named.order_by(|s| (s.kind == elf::STT_FUNC.0, s.binding == elf::STB_LOCAL.0));
        let places = named.iter().filter_map(|s| Some(((s.section?, s.value), s.name)));
        Self { object, symbols, by_place: places.collect() }
    }

    fn of(&self, relocation: &Relocation) -> Option<Cow<'a, str>> {
        let symbol =
            self.symbols.get(relocation.symbol as usize).filter(|_| relocation.symbol > 0)?;
        let is_section = symbol.kind == elf::STT_SECTION.0;
        if !is_section && relocation.addend == 0 {
            return Some(String::from_utf8_lossy(symbol.name));
        }
        let value = symbol.value.wrapping_add_signed(relocation.addend);
        if let Some(name) = symbol.section.and_then(|index| self.by_place.get(&(index, value))) {
            return Some(String::from_utf8_lossy(name));
        }
        let base =
            if is_section { self.object.section(symbol.section?)?.name() } else { symbol.name };
        Some(format!("{}{:+}", String::from_utf8_lossy(base), relocation.addend).into())
    }
}
