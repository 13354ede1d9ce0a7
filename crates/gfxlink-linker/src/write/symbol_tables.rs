//! The bytes of `.dynsym`, `.symtab` and their names.
//!
//! `.strtab` begins with a copy of `.dynstr`, so a global symbol has the same bytes in both tables.

use object::{LittleEndian as LE, U16, U32, U64, elf, pod};

use super::symbols::{SYMBOL_SIZE, Scope};
use super::values::bound;
use super::{Image, Piece};
use crate::ids::FileId;
use crate::parse::symbols::{Place, Symbol};
use crate::prefetch::fetch_each;
use crate::resolve::Visibility;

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
        for &symbol in &self.symbols.list(file, scope).symbols {
            out.extend_from_slice(self.analysis.program.symbol_name(file, symbol));
            out.push(0);
        }
    }

    pub(super) fn render_symbols(&self, file: FileId, scope: Scope, out: &mut Vec<u8>) {
        let program = &self.analysis.program;
        let (object, list) = (&program.objects[file], self.symbols.list(file, scope));
        fetch_each(list.symbols.iter().map(|&symbol| {
            (object.symbols.size(symbol), program.symbols.global(file, object, symbol))
        }));
        let mut name_at = list.first_name;
        for &symbol in &list.symbols {
            let input = object.symbols.get(symbol);
            let (kind, place) = match object.symbols.place(symbol) {
                Place::Section(spot) => {
                    let placed = self.layout.placed[file][spot.section as usize];
                    let kind = match input.st_type() {
                        elf::STT_COMMON => elf::STT_OBJECT,
                        kind => kind,
                    };
                    (kind, (placed.number, placed.address + spot.offset))
                }
                _ => (elf::STT_NOTYPE, (elf::SHN_ABS.0, input.st_value.get(LE))),
            };
            let binding = match scope {
                Scope::Local => elf::STB_LOCAL,
                Scope::Global if object.symbols.is_weak(symbol) => elf::STB_WEAK,
                Scope::Global => elf::STB_GLOBAL,
            };
            let global = program.symbols.global(file, object, symbol);
            let visibility = match (global.map(|id| program.symbols.visibility(id)), scope) {
                (Some(Visibility::Default), _) | (None, Scope::Local) => elf::STV_DEFAULT,
                (Some(Visibility::Hidden), Scope::Local) => elf::STV_HIDDEN,
                _ => elf::STV_PROTECTED,
            };
            let (info, other) =
                (elf::SymbolInfo::new(binding, kind), elf::SymbolOther(visibility.0));
            let size = object.symbols.size(symbol);
            out.extend_from_slice(pod::bytes_of(&entry(name_at, info, other, place, size)));
            name_at += program.symbol_name(file, symbol).len() as u64 + 1;
        }
    }
}
