//! Relocatable objects, whose sections can be laid out afresh.

use foldhash::{HashSet, HashSetExt};
use gfxlink_abi::sort::Sort;
use object::elf::{self, Sym64, SymbolSection};
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, U32, pod};

use super::Replacement;
use super::file::{Elf, Header, damaged};
use super::pointers::{pointer_at, pointer_symbol};
use crate::container::part::label;
use crate::prune::series::PAGE;
use crate::prune::{Pieces, Refusal};

/// The object with some sections replaced, and without those of the ascending indices `dropped`.
pub(super) fn rewrite<'a>(
    mut elf: Elf<'a>,
    mut replacements: Vec<Replacement<'a>>,
    dropped: &[usize],
) -> Result<Pieces<'a>, Refusal> {
    if !elf.segments.is_empty() {
        return Err(Refusal::unsupported("an object that has segments"));
    }
    if !dropped.is_empty() {
        renumber(&mut elf, dropped)?;
    }
    let stays = |index: &usize| dropped.binary_search(index).is_err();
    let mut order: Vec<_> = (1..elf.sections.len()).filter(stays).collect();
    order.order_by(|&index| elf.sections[index].sh_offset(LE));

    let header_size = size_of::<Header>() as u64;
    let mut body = Pieces::default();
    for index in order {
        let old = elf.sections[index];
        let needs = old.sh_addralign(LE).max(1) | old.sh_offset(LE) | PAGE;
        let offset = (header_size + body.size()).next_multiple_of(1 << needs.trailing_zeros());
        elf.sections[index].sh_offset.set(LE, offset);
        body.pad_to(offset - header_size);
        if let Some(at) = replacements.iter().position(|it| it.index == index) {
            let contents = replacements.swap_remove(at).series.contents;
            elf.sections[index].sh_size.set(LE, contents.size());
            body.append(contents);
        } else if let Some((start, size @ 1..)) = old.file_range(LE) {
            elf.copy(start..start + size, &mut body);
        }
    }
    body.align(8);
    elf.header.e_shoff.set(LE, header_size + body.size());
    let table: Vec<_> = (0..elf.sections.len()).filter(stays).map(|at| elf.sections[at]).collect();
    let mut contents = Pieces::from(pod::bytes_of(&elf.header).to_vec());
    contents.append(body);
    contents.push(pod::bytes_of_slice(&table).to_vec());
    Ok(contents)
}

/// Lowers every section index by the number of dropped sections before it.
fn renumber(elf: &mut Elf, dropped: &[usize]) -> Result<(), Refusal> {
    let new = |old: u32| match dropped.binary_search(&(old as usize)) {
        Err(before) => Ok(old - before as u32),
        Ok(_) => Err(Refusal::unsupported("an object whose other sections need its device code")),
    };
    renumber_symbols(elf, dropped)?;
    for index in 0..elf.sections.len() {
        let mut section = elf.sections[index];
        let kind = section.sh_type(LE);
        section.sh_link.set(LE, new(section.sh_link(LE))?);
        if section.has_info_link(LE) || [elf::SHT_REL, elf::SHT_RELA, elf::SHT_CREL].contains(&kind)
        {
            section.sh_info.set(LE, new(section.sh_info(LE))?);
        }
        if [elf::SHT_GROUP, elf::SHT_SYMTAB_SHNDX].contains(&kind) {
            let cut_short = |()| damaged(format_args!("{} is cut short", label(elf.name(index))));
            let entries: &[U32<LE>] =
                pod::slice_from_all_bytes(elf.data(index)?).map_err(cut_short)?;
            // A group starts with its flags.
            for entry in entries.iter().skip(usize::from(kind == elf::SHT_GROUP)) {
                let new = if kind == elf::SHT_GROUP {
                    new(entry.get(LE))?
                } else {
                    new(entry.get(LE)).unwrap_or(0)
                };
                elf.patch(entry, U32::new(LE, new));
            }
        }
        elf.sections[index] = section;
    }
    // A count or index that is too large for the header is in the first section's place.
    let count = elf.sections.len() - dropped.len();
    match elf.header.e_shnum(LE) {
        0 => elf.sections[0].sh_size.set(LE, count as u64),
        _ => elf.header.e_shnum.set(LE, count as u16),
    }
    let names = elf.header.e_shstrndx(LE);
    if names != elf::SHN_XINDEX {
        elf.header.e_shstrndx.set(LE, SymbolSection(new(names.0.into())? as u16));
    }
    Ok(())
}

/// A dropped section's own symbol becomes a blank one, so that no symbol's index changes.
fn renumber_symbols(elf: &mut Elf, dropped: &[usize]) -> Result<(), Refusal> {
    let mut blanked = HashSet::new();
    for (table_index, table) in elf.symbol_tables()? {
        for (index, symbol) in table.enumerate() {
            let Some(section) = table.symbol_section(LE, symbol, index).map_err(damaged)? else {
                continue;
            };
            let mut new = *symbol;
            match dropped.binary_search(&section.0) {
                Ok(_) if symbol.st_type() != elf::STT_SECTION => {
                    return Err(pointer_symbol(&table, index));
                }
                Ok(_) => {
                    new = Sym64::default();
                    blanked.insert((table_index, index.0));
                }
                Err(_) if symbol.st_shndx(LE) == elf::SHN_XINDEX => {}
                Err(before) => new.st_shndx.set(LE, SymbolSection((section.0 - before) as u16)),
            }
            elf.patch(symbol, new);
        }
    }
    for table in if blanked.is_empty() { Vec::new() } else { elf.relocations()? } {
        let is_blank = |symbol: u32| blanked.contains(&(table.symbols, symbol as usize));
        if let Some(entry) = table.entries.iter().find(|it| is_blank(it.r_sym(LE, false))) {
            return Err(pointer_at(elf, (table.section, entry.r_offset(LE))));
        }
    }
    Ok(())
}
