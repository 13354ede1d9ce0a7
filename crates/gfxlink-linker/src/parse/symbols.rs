//! An object's symbol table. Reading checks every symbol, so that using one cannot fail.

use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use object::{LittleEndian as LE, U32, elf};

use super::header::SectionTable;
use super::sections::{Section, checked_alignment};
use super::{Damage, string_at};
use crate::diagnostic::quoted;
use crate::prefetch::{CACHE_LINE, fetch, fetch_each, fetch_with};

pub(crate) type Symbol = elf::Sym64<LE>;

const UNDEFINED: u16 = 0;
const FIRST_RESERVED: u16 = 0xff00;
const ABSOLUTE: u16 = 0xfff1;
const COMMON: u16 = 0xfff2;
pub(crate) const EXTENDED: u16 = 0xffff;

/// A byte of one of a file's sections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub(crate) section: u32,
    pub(crate) offset: u64,
}

impl Spot {
    #[inline]
    pub(crate) fn plus(self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add_signed(distance), ..self }
    }
}

/// Where a symbol is, by its own file's account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Undefined,
    Absolute(u64),
    Lds,
    Section(Spot),
}

#[derive(Default)]
pub(crate) struct SymbolTable<'a> {
    all: &'a [Symbol],
    names: &'a [u8],
    extended_sections: &'a [U32<LE>],
    /// Each common symbol gets a zeroed section of its own: the symbol, and that section.
    pub(crate) commons: Vec<(u32, u32)>,
    /// All but the undefined symbols, which are most of a typical file's.
    defined: Vec<u32>,
    /// Checking sees them anyway, which saves the serial phase a look at every local symbol.
    local_lds: Vec<u32>,
    /// In code object version 2, an ifunc's type means a kernel with a header.
    has_kernel_headers: bool,
    /// The symbols below this index are local.
    pub(crate) first_global: u32,
}

impl<'a> SymbolTable<'a> {
    /// Only its symbols' names and raw fields may be used.
    pub(super) fn unchecked(table: &SectionTable<'a>) -> Result<Self, Damage> {
        let find = |kind| table.headers.iter().position(|header| header.sh_type.get(LE) == kind);
        let Some(index) = find(elf::SHT_SYMTAB) else { return Ok(Self::default()) };
        let (header, all) = (&table.headers[index], table.array(index)?);
        let symbols = Self {
            all,
            names: table.bytes(header.sh_link.get(LE) as usize)?,
            extended_sections: find(elf::SHT_SYMTAB_SHNDX)
                .map_or(Ok(&[][..]), |i| table.array(i))?,
            commons: Vec::new(),
            defined: Vec::new(),
            local_lds: Vec::new(),
            has_kernel_headers: table.code_object_version == 2,
            first_global: header.sh_info.get(LE).min(all.len() as u32),
        };
        if symbols.names.last() != Some(&0) {
            return Err("the table of symbol names has no end".into());
        }
        Ok(symbols)
    }

    pub(super) fn read(
        table: &SectionTable<'a>,
        sections: &mut Vec<Section<'a>>,
    ) -> Result<Self, Damage> {
        let mut symbols = Self::unchecked(table)?;
        symbols.check_all(table.headers.len(), sections)?;
        Ok(symbols)
    }

    /// A table of globals alone, which the linker made itself.
    pub(crate) fn of(
        all: &'a [Symbol],
        names: &'a [u8],
        extended_sections: &'a [U32<LE>],
        sections: &mut Vec<Section<'a>>,
    ) -> Self {
        let mut symbols =
            Self { all, names, extended_sections, first_global: 1, ..Self::default() };
        symbols.check_all(sections.len(), sections).expect("the table is well formed");
        symbols
    }

    fn check_all(
        &mut self,
        real_sections: usize,
        sections: &mut Vec<Section<'a>>,
    ) -> Result<(), Damage> {
        self.fetch();
        let is_defined = |&index: &u32| self.get(index).st_shndx.get(LE).0 != UNDEFINED;
        let mut defined = Vec::with_capacity((0..self.len() as u32).filter(is_defined).count());
        defined.extend((0..self.len() as u32).filter(is_defined));
        self.defined = defined;
        for index in 0..self.len() as u32 {
            if let Err(damage) = self.check(index, real_sections, sections) {
                return Err(format!("symbol {index}, {}: {damage}", quoted(self.name(index))));
            }
        }
        Ok(())
    }

    #[inline]
    fn check(
        &mut self,
        index: u32,
        real_sections: usize,
        sections: &mut Vec<Section<'a>>,
    ) -> Result<(), Damage> {
        let symbol = self.get(index);
        let (value, size) = (symbol.st_value.get(LE), symbol.st_size.get(LE));
        if symbol.st_name.get(LE) as usize >= self.names.len() {
            return Err("its name is outside the string table".into());
        }
        if (symbol.st_bind() == elf::STB_LOCAL) != (index < self.first_global) {
            return Err("local and global symbols are mixed".into());
        }
        if symbol.st_type() == elf::STT_GNU_IFUNC && !self.has_kernel_headers {
            return Err("it is an ifunc, and the loader runs no resolvers; \
                        call the function that it would choose"
                .into());
        }
        let section = match symbol.st_shndx.get(LE).0 {
            UNDEFINED | ABSOLUTE => return Ok(()),
            SHN_AMDGPU_LDS if size > u32::MAX.into() => return Err("it is too large".into()),
            SHN_AMDGPU_LDS => {
                self.local_lds.extend((index < self.first_global).then_some(index));
                return checked_alignment(value).map(drop);
            }
            COMMON => {
                self.commons.push((index, sections.len() as u32));
                sections.push(Section::zeroed(b".bss", size, value)?);
                return Ok(());
            }
            EXTENDED => self.extended_sections.get(index as usize).map(|word| word.get(LE)),
            section => (section < FIRST_RESERVED).then_some(section.into()),
        };
        match section.and_then(|section| sections[..real_sections].get(section as usize)) {
            None => Err("it is in no section of the file".into()),
            Some(section) if section.role.is_loaded() && value > section.size => {
                Err("it lies outside its section".into())
            }
            Some(_) => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn local_lds(&self) -> impl Iterator<Item = u32> {
        self.local_lds.iter().copied()
    }

    #[inline]
    pub(crate) fn defined(&self) -> impl Iterator<Item = u32> {
        self.defined.iter().copied()
    }

    pub(crate) fn fetch_defined(&self) {
        fetch_each(self.defined().map(|symbol| self.get(symbol)).map(|s| (s.st_name, s.st_size)));
    }

    pub(crate) fn fetch(&self) {
        fetch_with(self.all, |symbol| symbol.st_info);
    }

    pub(crate) fn fetch_all_names(&self) {
        fetch(self.names);
    }

    /// The start of each name, and what would be the end of a typical mangled one.
    pub(crate) fn fetch_names(&self, symbols: impl Iterator<Item = u32>) {
        let starts = symbols.map(|symbol| self.get(symbol).st_name.get(LE) as usize);
        fetch_each(starts.map(|at| [at, at + CACHE_LINE].map(|at| self.names.get(at).copied())));
    }

    pub(crate) fn globals(&self) -> std::ops::Range<u32> {
        self.first_global..self.all.len() as u32
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &'a Symbol {
        &self.all[index as usize]
    }

    #[inline]
    pub(crate) fn name(&self, index: u32) -> &'a [u8] {
        string_at(self.names, self.get(index).st_name.get(LE)).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn size(&self, index: u32) -> u64 {
        self.get(index).st_size.get(LE)
    }

    /// The alignment of an LDS or common symbol.
    pub(crate) fn alignment(&self, index: u32) -> u64 {
        self.get(index).st_value.get(LE).max(1)
    }

    #[inline]
    pub(crate) fn is_weak(&self, index: u32) -> bool {
        matches!(self.get(index).st_bind(), elf::STB_WEAK | elf::STB_GNU_UNIQUE)
    }

    #[inline]
    pub(crate) fn is_common(&self, index: u32) -> bool {
        self.get(index).st_shndx.get(LE).0 == COMMON
    }

    #[inline]
    pub(crate) fn place(&self, index: u32) -> Place {
        let symbol = self.get(index);
        let offset = symbol.st_value.get(LE);
        let section = match symbol.st_shndx.get(LE).0 {
            UNDEFINED => return Place::Undefined,
            section @ ..FIRST_RESERVED => section.into(),
            SHN_AMDGPU_LDS => return Place::Lds,
            EXTENDED => self.extended_sections[index as usize].get(LE),
            COMMON => {
                let at = self.commons.partition_point(|&(symbol, _)| symbol < index);
                return Place::Section(Spot { section: self.commons[at].1, offset: 0 });
            }
            _ => return Place::Absolute(offset),
        };
        Place::Section(Spot { section, offset })
    }
}
