//! Corrects what points at the bundles of a section: its symbols, and HIP's records.
//!
//! A record's pointer is a relocation's symbol and addend, or the word in the file, or both.
//! Records and bundles need not be in one order, and several records may share a bundle.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use object::elf::{self, Rela64};
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, U64, pod};

use super::file::{Elf, damaged};
use super::{Replacement, unlisted};
use crate::container::part::label;
use crate::prune::series::{Repacked, Style};
use crate::prune::{Cause, Refusal};

const RECORDS: &[u8] = b".hipFatBinSegment";
/// The magic and the version, as one word.
const RECORD_START: u64 = 1 << 32 | 0x4849_5046;

/// A linker's symbols for the ends of other things. It gives them to any section nearby.
const MARKS: &[&[u8]] = &[b"__TMC_END__", b"__bss_start", b"_edata", b"edata", b"_end", b"end"];

/// A word's place as a relocation gives it: a section and an offset, or 0 and an address.
type Site = (usize, u64);

/// A section whose bundles move. In an object its addresses are its offsets.
pub(super) struct Moving<'m> {
    index: usize,
    style: Style,
    series: &'m Repacked<'m>,
    old: std::ops::Range<u64>,
    new_start: u64,
}

impl Moving<'_> {
    pub(super) fn is(&self, section: usize) -> bool {
        self.index == section
    }

    /// Whether a pointer to this address would be wrong afterwards, unless it is a record's.
    pub(super) fn is_hit(&self, address: u64) -> bool {
        // HCC's runtime is given the start of the whole series, which stays.
        self.old.contains(&address) && (self.style, address) != (Style::Hcc, self.old.start)
    }

    pub(super) fn starts_bundle(&self, address: u64) -> bool {
        self.is_hit(address) && self.series.item_at(address - self.old.start).is_some()
    }

    fn bundle(&self, address: u64) -> Result<u64, Refusal> {
        let offset = address.wrapping_sub(self.old.start);
        let item = self.series.item_at(offset).ok_or_else(|| {
            Refusal::damaged(format!(
                "a record points at offset {offset:#x}, where no bundle starts"
            ))
        })?;
        Ok(self.new_start + item.new.start)
    }
}

/// The old and the new value of each symbol in the section, by its table and its index.
type Symbols = HashMap<(usize, usize), (u64, u64)>;

/// Makes the symbols and records agree with the section's new contents and address.
pub(super) fn correct(
    elf: &mut Elf,
    replacement: &Replacement,
    address: u64,
) -> Result<(), Refusal> {
    let &Replacement { index, style, ref series } = replacement;
    let section = elf.sections[index];
    let start = if elf.is_linked() { section.sh_addr(LE) } else { 0 };
    let old = start..start + section.sh_size(LE);
    let moving = Moving { index, style, series, old, new_start: address };

    let (symbols, mut reached) = correct_symbols(elf, &moving)?;
    let records = records(elf)?;
    let mut relocated = HashSet::new();
    for table in elf.relocations()? {
        for entry in table.entries {
            let site = (if elf.is_linked() { 0 } else { table.section }, entry.r_offset(LE));
            let is_record = records.contains_key(&site);
            relocated.extend(is_record.then_some(site));
            let symbol = symbols.get(&(table.symbols, entry.r_sym(LE, false) as usize)).copied();
            match correct_relocation(elf, &moving, entry, symbol, is_record)? {
                Some(_) if !is_record => return Err(pointer_at(elf, site)),
                target => reached.extend(target),
            }
        }
    }
    if !elf.is_linked() {
        return Ok(());
    }

    for (site, word) in &records {
        if moving.old.contains(&word.get(LE)) {
            reached.extend((!relocated.contains(site)).then_some(word.get(LE)));
            elf.patch(*word, U64::new(LE, moving.bundle(word.get(LE))?));
        }
    }
    unlisted::check(elf, &moving, &|address| records.contains_key(&(0, address)))?;
    let is_lost =
        |old: u64, new: u64| start + old != address + new && !reached.contains(&(start + old));
    match series.moves.iter().find(|item| is_lost(item.old.start, item.new.start)) {
        Some(item) if style == Style::Clang => Err(Cause::Unregistered(item.old.start).into()),
        _ => Ok(()),
    }
}

/// Also gives the addresses that other files can reach through a symbol.
fn correct_symbols(elf: &mut Elf, moving: &Moving) -> Result<(Symbols, HashSet<u64>), Refusal> {
    let (mut symbols, mut exported) = (Symbols::new(), HashSet::new());
    for (table_index, table) in elf.symbol_tables()? {
        for (index, symbol) in table.enumerate() {
            let section = table.symbol_section(LE, symbol, index).map_err(damaged)?;
            if section != Some(SectionIndex(moving.index)) {
                continue;
            }
            let (value, size, mut new) = (symbol.st_value(LE), symbol.st_size(LE), *symbol);
            let name = table.symbol_name(LE, symbol).unwrap_or_default();
            if (moving.old.start..=moving.old.end).contains(&value) && !MARKS.contains(&name) {
                let offset = value - moving.old.start;
                let start =
                    moving.series.start(offset).ok_or_else(|| pointer_symbol(&table, index))?;
                let end = moving.series.end(offset.saturating_add(size));
                let most = moving.series.contents.size() - start;
                new.st_value.set(LE, moving.new_start + start);
                new.st_size.set(LE, end.map_or(size.min(most), |end| end.saturating_sub(start)));
                elf.patch(symbol, new);
            }
            symbols.insert((table_index, index.0), (value, new.st_value(LE)));
            let is_dynamic = elf.sections[table_index].sh_type(LE) == elf::SHT_DYNSYM;
            exported.extend((is_dynamic && !symbol.is_local()).then_some(value));
        }
    }
    Ok((symbols, exported))
}

/// The old address, if the relocation leads into the section. Only a record's is corrected.
fn correct_relocation(
    elf: &mut Elf,
    moving: &Moving,
    entry: &Rela64<LE>,
    symbol: Option<(u64, u64)>,
    is_record: bool,
) -> Result<Option<u64>, Refusal> {
    let (machine, kind) = (elf.machine()?, entry.r_type(LE, false));
    let (old_base, new_base) = match symbol {
        Some(values) => values,
        None if elf.is_linked() && kind == machine.relative => (0, 0),
        None => return Ok(None),
    };
    let target = old_base.wrapping_add_signed(entry.r_addend(LE));
    // An instruction's addend can lie a little before what it means, and its symbol cannot.
    let by_symbol = symbol.is_some() && moving.is_hit(old_base);
    if !moving.is_hit(target) && !by_symbol {
        return Ok(None);
    }
    if is_record {
        if ![machine.absolute, machine.relative].contains(&kind) {
            return Err(Refusal::unsupported(format!("a record's relocation of type {}", kind.0)));
        }
        let mut new = *entry;
        new.r_addend.set(LE, moving.bundle(target)?.wrapping_sub(new_base) as i64);
        elf.patch(entry, new);
    }
    Ok(Some(target))
}

/// The word of each record that points at a bundle. A sanitizer leaves gaps between records.
fn records<'a>(elf: &Elf<'a>) -> Result<HashMap<Site, &'a U64<LE>>, Refusal> {
    let mut records = HashMap::new();
    for index in (1..elf.sections.len()).filter(|&index| elf.name(index) == RECORDS) {
        let (section, start) =
            if elf.is_linked() { (0, elf.sections[index].sh_addr(LE)) } else { (index, 0) };
        for (at, pair) in words(elf.data(index)?).windows(2).enumerate() {
            if pair[0].get(LE) == RECORD_START {
                records.insert((section, start + 8 * (at as u64 + 1)), &pair[1]);
            }
        }
    }
    Ok(records)
}

pub(super) fn words(bytes: &[u8]) -> &[U64<LE>] {
    pod::slice_from_bytes(bytes, bytes.len() / 8).map_or(&[], |(words, _)| words)
}

pub(super) fn pointer_symbol(table: &super::file::Symbols, index: SymbolIndex) -> Refusal {
    let name = table.symbol(index).and_then(|symbol| table.symbol_name(LE, symbol));
    Cause::Pointer(format!("the symbol `{}`", label(name.unwrap_or_default()))).into()
}

pub(super) fn pointer_at(elf: &Elf, (mut section, mut offset): Site) -> Refusal {
    let holds = |it: &super::file::Section| {
        it.sh_flags(LE).contains(elf::SHF_ALLOC)
            && offset.wrapping_sub(it.sh_addr(LE)) < it.sh_size(LE)
    };
    if let Some(index) = elf.sections.iter().rposition(holds).filter(|_| elf.is_linked()) {
        (section, offset) = (index, offset - elf.sections[index].sh_addr(LE));
    }
    Cause::Pointer(format!("something at {}+{offset:#x}", label(elf.name(section)))).into()
}
