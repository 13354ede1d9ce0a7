//! The sections, segments, symbols and relocations of a code object, as plain values.
//!
//! Types, flags and bindings are ELF's own numbers.

use object::elf::{self, SectionHeader64};
use object::read::elf::{ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex};

use super::{CodeObject, Result, damaged};

/// Symbols may share the bytes of their names, but real ones never repeat a file this many times.
const MAX_NAME_REUSE: usize = 16;
/// A section's name is given up beyond this length; one per function holds a whole mangled name.
const MAX_SECTION_NAME: usize = 1 << 16;

/// A section's header and contents.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Section<'a> {
    /// Its place in the section table.
    pub index: usize,
    /// `sh_type`.
    pub kind: u32,
    /// `sh_flags`.
    pub flags: u64,
    /// `sh_addr`.
    pub address: u64,
    /// `sh_offset`.
    pub offset: u64,
    /// `sh_size`.
    pub size: u64,
    /// `sh_link`.
    pub link: u32,
    /// `sh_info`.
    pub info: u32,
    /// The bytes in the file, compressed if the section is.
    pub data: &'a [u8],
    /// The string table, from the name on.
    name: &'a [u8],
}

impl<'a> Section<'a> {
    /// The name, or nothing if it cannot be read.
    pub fn name(&self) -> &'a [u8] {
        let start = &self.name[..self.name.len().min(MAX_SECTION_NAME)];
        std::ffi::CStr::from_bytes_until_nul(start).map_or(&[], |name| name.to_bytes())
    }

    /// Whether it has this name.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
    }

    /// The entries, if this is an `SHT_RELA` section.
    pub fn relocations(&self) -> impl Iterator<Item = Relocation> + use<'a> {
        let data = if self.kind == elf::SHT_RELA.0 { self.data } else { &[] };
        let words = data.as_chunks::<8>().0.as_chunks::<3>().0;
        words.iter().map(|entry| {
            let [offset, info, addend] = entry.map(u64::from_le_bytes);
            Relocation {
                offset,
                kind: info as u32,
                symbol: (info >> 32) as u32,
                addend: addend as i64,
            }
        })
    }
}

/// A program header.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Segment {
    /// `p_type`.
    pub kind: u32,
    /// `p_vaddr`.
    pub address: u64,
    /// `p_offset`.
    pub offset: u64,
    /// `p_filesz`.
    pub file_size: u64,
    /// `p_memsz`.
    pub memory_size: u64,
}

/// An entry of a symbol table.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// The name, without its NUL.
    pub name: &'a [u8],
    /// An address in a linked file; an offset in the section in a relocatable one.
    pub value: u64,
    /// `st_size`.
    pub size: u64,
    /// The `STT_*` type.
    pub kind: u8,
    /// The `STB_*` binding.
    pub binding: u8,
    /// The index of its section, unless it is undefined, absolute or in LDS.
    pub section: Option<usize>,
    /// `st_shndx`, which tells those three apart.
    pub shndx: u16,
}

/// An entry of an `SHT_RELA` section.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Relocation {
    /// `r_offset`.
    pub offset: u64,
    /// The `R_AMDGPU_*` type.
    pub kind: u32,
    /// An index into the symbol table that the section links to.
    pub symbol: u32,
    /// `r_addend`.
    pub addend: i64,
}

/// One of a file's two symbol tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolTable {
    /// `.symtab`, in which AMD's loader looks for kernels.
    Full,
    /// `.dynsym`, which survives stripping.
    Dynamic,
}

impl<'a> CodeObject<'a> {
    fn section_names(&self) -> &'a [u8] {
        use object::read::elf::FileHeader;
        let index = self.header.section_strings_index(LE, self.bytes);
        let names = index.and_then(|index| self.sections.section(index)?.data(LE, self.bytes));
        names.unwrap_or_default()
    }

    fn describe(&self, index: usize, header: &SectionHeader64<LE>, names: &'a [u8]) -> Section<'a> {
        Section {
            index,
            kind: header.sh_type(LE).0,
            flags: header.sh_flags(LE).0,
            address: header.sh_addr(LE),
            offset: header.sh_offset(LE),
            size: header.sh_size(LE),
            link: header.sh_link(LE),
            info: header.sh_info(LE),
            data: header.data(LE, self.bytes).unwrap_or_default(),
            name: names.get(header.sh_name(LE) as usize..).unwrap_or_default(),
        }
    }

    /// Every section but the reserved first.
    pub fn sections(&self) -> impl Iterator<Item = Section<'a>> + use<'a, '_> {
        let names = self.section_names();
        let headers = self.sections.iter().enumerate().skip(1);
        headers.map(move |(index, header)| self.describe(index, header, names))
    }

    /// The section with this index.
    pub fn section(&self, index: usize) -> Option<Section<'a>> {
        let header = self.sections.section(SectionIndex(index)).ok()?;
        Some(self.describe(index, header, self.section_names()))
    }

    /// The first section with this name.
    pub fn section_named(&self, name: &str) -> Option<Section<'a>> {
        self.sections().find(|section| section.is_named(name))
    }

    /// The program headers.
    pub fn segments(&self) -> impl Iterator<Item = Segment> + use<'a> {
        self.segments.iter().map(|header| Segment {
            kind: header.p_type(LE).0,
            address: header.p_vaddr(LE),
            offset: header.p_offset(LE),
            file_size: header.p_filesz(LE),
            memory_size: header.p_memsz(LE),
        })
    }

    /// A table's symbols at their own indices, so the first is the null symbol; none if the file
    /// lacks the table.
    ///
    /// # Errors
    /// If the table or one of its names is out of bounds.
    pub fn symbols(&self, which: SymbolTable) -> Result<Vec<Symbol<'a>>> {
        let kind = if which == SymbolTable::Full { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
        let table = self.sections.symbols(LE, self.bytes, kind).map_err(damaged)?;
        let mut name_budget = self.bytes.len().saturating_mul(MAX_NAME_REUSE);
        let mut symbols = Vec::with_capacity(table.len());
        for (index, symbol) in table.enumerate() {
            let wrong = |cause| damaged(format_args!("symbol {index}: {cause}"));
            let name = table.symbol_name(LE, symbol).map_err(wrong)?;
            name_budget = (name_budget.checked_sub(name.len()))
                .ok_or_else(|| damaged("the names of its symbols overlap"))?;
            symbols.push(Symbol {
                name,
                value: symbol.st_value(LE),
                size: symbol.st_size(LE),
                kind: symbol.st_type().0,
                binding: symbol.st_bind().0,
                section: table.symbol_section(LE, symbol, index).map_err(wrong)?.map(|i| i.0),
                shndx: symbol.st_shndx(LE).0,
            });
        }
        Ok(symbols)
    }

    /// The symbols of `.symtab` or, in a stripped file, of `.dynsym`.
    ///
    /// # Errors
    /// As for [`symbols`](Self::symbols).
    pub fn best_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let full = self.symbols(SymbolTable::Full)?;
        if full.is_empty() { self.symbols(SymbolTable::Dynamic) } else { Ok(full) }
    }

    /// The bytes from a symbol to the end of its section, if it has any in the file.
    pub fn bytes_from(&self, symbol: &Symbol) -> Option<&'a [u8]> {
        let section = self.sections.section(SectionIndex(symbol.section?)).ok()?;
        let base = if self.is_linked() { section.sh_addr(LE) } else { 0 };
        let offset = usize::try_from(symbol.value.checked_sub(base)?).ok()?;
        section.data(LE, self.bytes).ok()?.get(offset..)
    }
}
