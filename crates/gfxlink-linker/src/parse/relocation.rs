//! One relocation of an input section.

use gfxlink_abi::relocation::Type;
use object::LittleEndian as LE;

use super::Damage;

pub(crate) type Rela = object::elf::Rela64<LE>;

#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub(crate) offset: u64,
    pub(crate) kind: Type,
    pub(crate) symbol: u32,
    pub(crate) addend: i64,
}

impl Relocation {
    /// Checks the type, the symbol's index, and that the field lies within the section.
    #[inline(always)]
    pub(crate) fn read(raw: &Rela, section_size: usize, symbols: usize) -> Result<Self, Damage> {
        let (offset, info) = (raw.r_offset.get(LE), raw.r_info.get(LE));
        let symbol = (info >> 32) as u32;
        match Type::from_number(info as u32) {
            Some(kind)
                if kind != Type::Relative64
                    && (symbol as usize) < symbols
                    && offset.saturating_add(kind.part().size() as u64) <= section_size as u64 =>
            {
                Ok(Self { offset, kind, symbol, addend: raw.r_addend.get(LE) })
            }
            _ => Err(explain(offset, info, symbols)),
        }
    }
}

#[cold]
fn explain(offset: u64, info: u64, symbols: usize) -> Damage {
    let fault = match Type::from_number(info as u32) {
        None | Some(Type::Relative64) => format!("has the unknown type {}", info as u32),
        Some(_) if (info >> 32) as usize >= symbols => "names no symbol of the file".into(),
        Some(_) => "lies outside the section".into(),
    };
    format!("the relocation at offset {offset:#x} {fault}")
}

pub(crate) fn offset_of(raw: &Rela) -> u64 {
    raw.r_offset.get(LE)
}

/// Finds relocations by offset. Assemblers mostly sort them, but need not.
pub(crate) struct ByOffset<'a> {
    all: &'a [Rela],
    /// Indices by offset; empty if that is their order already.
    order: Vec<u32>,
    next: usize,
}

impl<'a> ByOffset<'a> {
    pub(crate) fn new(all: &'a [Rela]) -> Self {
        let mut order = Vec::new();
        if !all.is_sorted_by_key(offset_of) {
            order.extend(0..all.len() as u32);
            order.sort_by_key(|&index| offset_of(&all[index as usize]));
        }
        Self { all, order, next: 0 }
    }

    /// Quickest when the offsets are asked for in order.
    #[inline]
    pub(crate) fn find(&mut self, offset: u64) -> Option<&'a Rela> {
        let all = self.all;
        if !self.order.is_empty() {
            let found = self.order.binary_search_by_key(&offset, |&i| offset_of(&all[i as usize]));
            return Some(&all[self.order[found.ok()?] as usize]);
        }
        if all.get(self.next).map(offset_of) != Some(offset) {
            self.next = all.binary_search_by_key(&offset, offset_of).ok()?;
        }
        self.next += 1;
        Some(&all[self.next - 1])
    }
}
