//! The GOT, the relocations that the loader applies, and the `.dynamic` table.
//!
//! Nothing preempts a symbol in a code object, so every such relocation is a `RELATIVE64`.

use gfxlink_abi::relocation::Type;
use hashbrown::HashMap;
use object::elf;

use super::{Image, Piece};
use crate::Analysis;
use crate::ids::{FileId, GlobalId, IdVec};
use crate::layout::{Layout, Made};
use crate::parse::symbols::Spot;
use crate::resolve::Resolved;

const SLOT_SIZE: u64 = 8;
pub(super) const RELOCATION_SIZE: u64 = 24;
pub(super) const ENTRY_SIZE: u64 = 16;
const NO_SLOT: u32 = u32::MAX;

pub(super) struct Got {
    /// A symbol for each slot, and whether its value moves with the file.
    slots: Vec<(FileId, u32, bool)>,
    of_global: IdVec<GlobalId, u32>,
    of_local: HashMap<(FileId, u32), u32>,
}

impl Got {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let program = &analysis.program;
        let of_global = IdVec::filled(NO_SLOT, program.symbols.table.definitions.len());
        let mut got = Self { slots: Vec::new(), of_global, of_local: HashMap::new() };
        for (file, references) in analysis.references.entries() {
            for &symbol in &references.got_symbols {
                let slot = match program.symbols.global(file, &program.objects[file], symbol) {
                    Some(id) => &mut got.of_global[id],
                    None => got.of_local.entry((file, symbol)).or_insert(NO_SLOT),
                };
                if *slot == NO_SLOT {
                    *slot = got.slots.len() as u32;
                    got.slots.push((file, symbol, false));
                }
            }
        }
        got.slots = crate::parallel::map_small_items(&got.slots, |_, &(file, symbol, _)| {
            (
                file,
                symbol,
                matches!(program.resolve(file, symbol), Resolved::In(..) | Resolved::Bound(_)),
            )
        });
        got
    }

    pub(super) fn size(&self) -> u64 {
        self.slots.len() as u64 * SLOT_SIZE
    }

    /// A symbol's offset in the GOT. Only references that nothing executes lack a slot.
    #[inline]
    pub(super) fn offset(&self, analysis: &Analysis<'_>, file: FileId, symbol: u32) -> u64 {
        let slot =
            match analysis.program.symbols.global(file, &analysis.program.objects[file], symbol) {
                Some(id) => self.of_global[id],
                None => self.of_local.get(&(file, symbol)).copied().unwrap_or(NO_SLOT),
            };
        if slot == NO_SLOT { 0 } else { u64::from(slot) * SLOT_SIZE }
    }
}

pub(super) fn relocations_size(analysis: &Analysis<'_>, got: &Got) -> u64 {
    let pointers = analysis.references.iter().map(|file| file.pointers.len()).sum::<usize>();
    (pointers + got.slots.iter().filter(|slot| slot.2).count()) as u64 * RELOCATION_SIZE
}

fn relative(address: u64, target: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(
        [address, Type::Relative64 as u64, target].map(u64::to_le_bytes).as_flattened(),
    );
}

impl Image<'_, '_> {
    pub(super) fn got_contents(&self) -> Vec<u8> {
        // The loader fills in the slots that move.
        let constant = |&(file, symbol, moves): &(_, _, bool)| {
            if moves { 0 } else { self.address(file, symbol) }
        };
        self.got.slots.iter().flat_map(|slot| constant(slot).to_le_bytes()).collect()
    }

    pub(super) fn list_relocations(&self, mut add: impl FnMut(u64, Piece)) {
        let mut of_got = Vec::with_capacity(self.got.slots.len() * RELOCATION_SIZE as usize);
        let addresses = (self.layout.address_of(Made::Got)..).step_by(SLOT_SIZE as usize);
        for (address, &(file, symbol, _)) in
            addresses.zip(&self.got.slots).filter(|(_, slot)| slot.2)
        {
            relative(address, self.address(file, symbol), &mut of_got);
        }
        add(of_got.len() as u64, Piece::Bytes(of_got));
        for (file, references) in self.analysis.references.entries() {
            add(references.pointers.len() as u64 * RELOCATION_SIZE, Piece::Pointers(file));
        }
    }

    pub(super) fn render_pointers(&self, file: FileId, out: &mut Vec<u8>) {
        for &(section, relocation) in &self.analysis.references[file].pointers {
            let address = self.layout.address(file, Spot { section, offset: relocation.offset });
            let target =
                self.address(file, relocation.symbol).wrapping_add_signed(relocation.addend);
            relative(address.unwrap_or(0), target, out);
        }
    }
}

fn entries(
    relocations_size: u64,
    address: impl Fn(Made) -> u64,
    names_size: u64,
) -> impl Iterator<Item = (elf::DynamicTag, u64)> {
    let relocations = [
        (elf::DT_RELA, address(Made::DynamicRelocations)),
        (elf::DT_RELASZ, relocations_size),
        (elf::DT_RELAENT, RELOCATION_SIZE),
        (elf::DT_RELACOUNT, relocations_size / RELOCATION_SIZE),
    ];
    let always = [
        (elf::DT_SYMTAB, address(Made::DynamicSymbols)),
        (elf::DT_SYMENT, super::symbols::SYMBOL_SIZE),
        (elf::DT_STRTAB, address(Made::DynamicNames)),
        (elf::DT_STRSZ, names_size),
        (elf::DT_HASH, address(Made::Hash)),
        (elf::DT_NULL, 0),
    ];
    relocations.into_iter().filter(move |_| relocations_size > 0).chain(always)
}

pub(super) fn table_size(relocations_size: u64) -> u64 {
    entries(relocations_size, |_| 0, 0).count() as u64 * ENTRY_SIZE
}

pub(super) fn table(layout: &Layout<'_>) -> Vec<u8> {
    let size = |made| layout.find(made).map_or(0, |(_, section)| section.size);
    entries(
        size(Made::DynamicRelocations),
        |made| layout.address_of(made),
        size(Made::DynamicNames),
    )
    .flat_map(|(tag, value)| [tag.0.to_le_bytes(), value.to_le_bytes()])
    .flatten()
    .collect()
}
