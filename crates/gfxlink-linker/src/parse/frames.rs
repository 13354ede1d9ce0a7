//! An object's `.eh_frame`: its entries, the code that each describes, and that code's wave size.

use std::ops::Range;

use super::relocation::{ByOffset, Relocation};
use super::sections::Section;
use super::symbols::{Place, Spot};
use super::{Damage, Object};
use crate::needs::Traits;
use crate::prefetch::fetch;

/// Where an entry's link to its CIE is, and where an FDE's start address is.
pub(crate) const CIE_POINTER_AT: usize = 4;
const START_AT: usize = 8;

/// DWARF numbers the VGPRs once for each wave size.
const WAVE32_VGPRS: Range<u64> = 1536..2048;
const WAVE64_VGPRS: Range<u64> = 2560..3072;

pub(crate) struct Entry {
    pub(crate) span: Range<usize>,
    /// Absent for a CIE.
    pub(crate) frame: Option<Frame>,
}

pub(crate) struct Frame {
    /// Where its CIE starts in the section.
    pub(crate) cie: usize,
    pub(crate) code: Option<Spot>,
}

pub(crate) fn entries(object: &Object<'_>, section: &Section<'_>) -> Result<Vec<Entry>, Damage> {
    let bytes = &section.bytes[..];
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    fetch(bytes);
    section.fetch_relocations();
    let mut relocations = ByOffset::new(section.relocations);
    let mut entries: Vec<Entry> = Vec::with_capacity(section.relocations.len() + 1);
    let mut at = 0;
    while at < bytes.len() {
        let damaged = || format!(".eh_frame: the entry at offset {at:#x} is damaged");
        let end = at + CIE_POINTER_AT + word(at).ok_or_else(damaged)?;
        if end == at + CIE_POINTER_AT {
            at = end;
            continue;
        }
        let fits = (at + START_AT..=bytes.len()).contains(&end);
        let frame = match word(at + CIE_POINTER_AT).filter(|_| fits).ok_or_else(damaged)? {
            0 => None,
            distance => {
                let cie = (at + CIE_POINTER_AT).wrapping_sub(distance);
                let found = entries.binary_search_by_key(&cie, |entry| entry.span.start);
                found.ok().filter(|&index| entries[index].frame.is_none()).ok_or_else(damaged)?;
                let raw = relocations.find((at + START_AT) as u64);
                let start = raw.map(|raw| Relocation::read(raw, bytes.len(), object.symbols.len()));
                let code = start.transpose()?.and_then(|start| {
                    let Place::Section(spot) = object.symbols.place(start.symbol) else {
                        return None;
                    };
                    Some(spot.plus(start.addend))
                });
                Some(Frame { cie, code })
            }
        };
        entries.push(Entry { span: at..end, frame });
        at = end;
    }
    Ok(entries)
}

/// The wave size that the first VGPR in an FDE belongs to; no trait if it mentions none.
pub(crate) fn wave_size(fde: &[u8]) -> Traits {
    // LLVM gives the start and the length four bytes each, and then augmentation data.
    let mut program = Program(fde.get(START_AT + 8..).unwrap_or_default());
    program.block().and_then(|_| program.first_vgpr()).unwrap_or_default()
}

struct Program<'a>(&'a [u8]);

impl<'a> Program<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Signed numbers are only ever skipped.
    fn number(&mut self) -> Option<u64> {
        super::leb128(&mut self.0)
    }

    fn block(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length as usize)
    }

    fn first_vgpr(&mut self) -> Option<Traits> {
        const DW_OP_REGX: u8 = 0x90;
        loop {
            for operand in operands(self.byte()?)?.bytes() {
                let register = match operand {
                    b'r' => self.number(),
                    b'n' => self.number().map(|_| 0),
                    b'b' => self.byte().map(|_| 0),
                    _ => match self.block()? {
                        [DW_OP_REGX, rest @ ..] => Program(rest).number(),
                        _ => Some(0),
                    },
                }?;
                if WAVE32_VGPRS.contains(&register) {
                    return Some(Traits::WAVE32);
                }
                if WAVE64_VGPRS.contains(&register) {
                    return Some(Traits::WAVE64);
                }
            }
        }
    }
}

/// The operands of a `DW_CFA_*` instruction: `r`egister, `n`umber, `b`yte or `e`xpression.
fn operands(opcode: u8) -> Option<&'static str> {
    Some(match opcode {
        0x00 | 0x0a | 0x0b | 0x40..=0x7f | 0xc0.. => "",
        0x02 => "b",
        0x03 => "bb",
        0x04 => "bbbb",
        0x05 | 0x0c | 0x11 | 0x12 | 0x14 | 0x15 => "rn",
        0x06..=0x08 | 0x0d => "r",
        0x09 => "rr",
        0x0e | 0x13 | 0x2e | 0x80..=0xbf => "n",
        0x0f => "e",
        0x10 | 0x16 => "re",
        0x30 | 0x31 => "rnn",
        _ => return None,
    })
}
