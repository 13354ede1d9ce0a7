//! Looks for pointers into the bundles of a linked file that no relocation spells out.
//!
//! `DT_RELR` lists where its pointers are, so those are all found. Code, and the data of a
//! fixed-address executable, list nothing. Any number there may look like an address inside a large
//! section, so only the likely forms count: the start of a bundle, or a variable of a pointer's size.

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::file::{Elf, damaged};
use super::pointers::{Moving, pointer_at, pointer_symbol, words};
use crate::container::part::number;
use crate::prune::Refusal;

pub(super) fn check(
    elf: &Elf,
    moving: &Moving,
    is_record: &dyn Fn(u64) -> bool,
) -> Result<(), Refusal> {
    let is_fixed = elf.header.e_type(LE) == elf::ET_EXEC;
    for (index, section) in elf.sections.iter().enumerate().skip(1) {
        let (start, flags, data) = (section.sh_addr(LE), section.sh_flags(LE), elf.data(index)?);
        let site = if let Some(mut sites) = section.relr(LE, elf.bytes).map_err(damaged)? {
            sites.find(|&at| !is_record(at) && word_at(elf, at).is_some_and(|to| moving.is_hit(to)))
        } else if !flags.contains(elf::SHF_ALLOC) || !elf.holds_data(index) || moving.is(index) {
            None
        } else if flags.contains(elf::SHF_EXECINSTR) {
            let is_x86 = elf.header.e_machine(LE) == elf::EM_X86_64;
            is_x86.then(|| in_x86_code(data, start, is_fixed, moving)).flatten()
        } else if is_fixed {
            let mut words = (start..).step_by(8).zip(words(data));
            words
                .find(|&(at, to)| moving.starts_bundle(to.get(LE)) && !is_record(at))
                .map(|it| it.0)
        } else {
            None
        };
        if let Some(site) = site {
            return Err(pointer_at(elf, (0, site)));
        }
    }
    if is_fixed { check_variables(elf, moving) } else { Ok(()) }
}

fn word_at(elf: &Elf, address: u64) -> Option<u64> {
    let mut loads = elf.segments.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD);
    let segment = loads.find(|it| address.wrapping_sub(it.p_vaddr(LE)) < it.p_filesz(LE))?;
    number(elf.bytes, segment.p_offset(LE) + (address - segment.p_vaddr(LE)), 8)
}

/// The address of an instruction that puts a bundle's address in a register.
fn in_x86_code(code: &[u8], start: u64, is_fixed: bool, moving: &Moving) -> Option<u64> {
    const LEA: u8 = 0x8d;
    let is_lea = |&at: &usize| match code[at + 1..] {
        [mode, a, b, c, d, ..] if mode & 0xc7 == 0x05 => {
            let next = start + at as u64 + 6;
            moving.starts_bundle(next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
        }
        _ => false,
    };
    let is_mov = |bytes: &[u8]| match *bytes {
        [_, 0xb8..=0xbf, a, b, c, d] | [0xc7, 0xc0..=0xc7, a, b, c, d] => {
            moving.starts_bundle(u32::from_le_bytes([a, b, c, d]).into())
        }
        _ => false,
    };
    let lea = memchr::memchr_iter(LEA, code).find(is_lea);
    let found = lea.or_else(|| is_fixed.then(|| code.windows(6).position(is_mov)).flatten());
    found.map(|at| start + at as u64)
}

fn check_variables(elf: &Elf, moving: &Moving) -> Result<(), Refusal> {
    let is_round = |number: u64| number.is_multiple_of(1000) || number.is_multiple_of(1 << 16);
    for (_, table) in elf.symbol_tables()? {
        for (index, symbol) in table.enumerate() {
            let is_word = symbol.st_type() == elf::STT_OBJECT && symbol.st_size(LE) == 8;
            let value = is_word.then(|| word_at(elf, symbol.st_value(LE))).flatten();
            if value.is_some_and(|value| moving.is_hit(value) && !is_round(value)) {
                return Err(pointer_symbol(&table, index));
            }
        }
    }
    Ok(())
}
