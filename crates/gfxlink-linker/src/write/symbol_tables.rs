//! The bytes of `.dynsym`, `.symtab` and their names.
//!
//! `.strtab` begins with a copy of `.dynstr`, so a global symbol has the same bytes in both tables.

use object::{LittleEndian as LE, U16, U32, U64, elf, pod};

use super::symbols::{Listed, NO_SECTION, SYMBOL_SIZE, Scope};
use super::values::bound;
use super::{Image, Piece};
use crate::ids::FileId;
use crate::parse::symbols::Symbol;
use crate::prefetch::fetch;

fn entry(
    name: u64,
    info: elf::SymbolInfo,
    other: elf::SymbolOther,
    place: (u16, u64),
    size: u64,
) -> Symbol {
    Symbol {
        st_name: U32::new(LE, name as u32),
        st_info: info,
        st_other: other,
        st_shndx: U16::new(LE, elf::SymbolSection(place.0)),
        st_value: U64::new(LE, place.1),
        st_size: U64::new(LE, size),
    }
}

impl Image<'_, '_> {
    pub(super) fn list_symbols(&self, table: Scope, mut add: impl FnMut(u64, Piece)) {
        let mut first = vec![0; SYMBOL_SIZE as usize];
        let scopes =
            if table == Scope::Local { &[Scope::Local, Scope::Global][..] } else { &[table] };
        if table == Scope::Local {
            let mut name_at = self.symbols.names_size(table);
            for name in self.symbols.bounds.iter().rev() {
                name_at -= name.len() as u64;
                let info = elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_NOTYPE);
                let place = bound(&self.layout, &name[..name.len() - 1]);
                first.extend_from_slice(pod::bytes_of(&entry(
                    name_at,
                    info,
                    elf::SymbolOther(0),
                    place,
                    0,
                )));
            }
        }
        add(first.len() as u64, Piece::Bytes(first));
        for &scope in scopes {
            for (file, list) in self.symbols.lists(scope) {
                add(list.symbols.len() as u64 * SYMBOL_SIZE, Piece::Symbols(file, scope));
            }
        }
    }

    pub(super) fn render_names(&self, file: FileId, scope: Scope, out: &mut Vec<u8>) {
        let (program, list) = (&self.analysis.program, self.symbols.list(file, scope));
        fetch(program.symbols.globals_of(file));
        for listed in &list.symbols {
            out.extend_from_slice(program.symbol_name(file, listed.symbol));
            out.push(0);
        }
    }

    pub(super) fn render_symbols(&self, file: FileId, scope: Scope, out: &mut Vec<u8>) {
        let list = self.symbols.list(file, scope);
        let mut name_at = list.first_name;
        for &Listed { name_size, info, other, section, value, size, .. } in &list.symbols {
            let place = if section == NO_SECTION {
                (elf::SHN_ABS.0, value)
            } else {
                let placed = self.layout.placed[file][section as usize];
                (placed.number, placed.address + value)
            };
            out.extend_from_slice(pod::bytes_of(&entry(name_at, info, other, place, size)));
            name_at += u64::from(name_size) + 1;
        }
    }
}
