//! From bytes to one instruction: its length, its name and its operands.

use std::sync::OnceLock;

use gfxlink_abi::target::{Processor, WaveSize};

use crate::action::Action;
use crate::layout::{Encoding, Family, Numbering, Role, Words, bits};
use crate::registers::{File, Registers};
use crate::skim::Skimmer;
use crate::table::{Kind, Opcode, Table, Use};

/// The codes of a source field that name no register.
pub(crate) mod code {
    pub(crate) const FLAT_SCRATCH: u32 = 102;
    pub(crate) const VCC: u32 = 106;
    pub(crate) const ZERO: u32 = 128;
    pub(crate) const MINUS_ONE: u32 = 193;
    pub(crate) const DPP8: u32 = 233;
    pub(crate) const DPP8_INACTIVE: u32 = 234;
    pub(crate) const SDWA: u32 = 249;
    pub(crate) const DPP16: u32 = 250;
    pub(crate) const WIDE_LITERAL: u32 = 254;
    pub(crate) const LITERAL: u32 = 255;
    pub(crate) const FIRST_VGPR: u32 = 256;
}

/// The bits at the top of the first word by which the search for an encoding starts.
pub(crate) const PREFIX_BITS: u32 = 9;

/// Decodes the instructions of one processor, for one wave size.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) processor: Processor,
    pub(crate) wave_size: WaveSize,
    pub(crate) family: Family,
    table: Table,
    pub(crate) skimmer: Skimmer,
    /// For each prefix, the first encoding that can match, and whether it must.
    candidates: Vec<(u8, bool)>,
}

impl Decoder {
    /// The decoder for a processor from gfx8 to gfx12.5, with a wave size that it has.
    pub fn new(processor: Processor, wave_size: WaveSize) -> Option<&'static Self> {
        static ALL: [[OnceLock<Option<Box<Decoder>>>; 2]; 256] =
            [const { [const { OnceLock::new() }; 2] }; 256];
        let slot = &ALL[usize::from(processor.number())][wave_size as usize];
        slot.get_or_init(|| Self::build(processor, wave_size).map(Box::new)).as_deref()
    }

    fn build(processor: Processor, wave_size: WaveSize) -> Option<Self> {
        let family = Family::of(processor)?;
        let table = Table::read(family, processor, wave_size)?;
        let candidate = |prefix: u32| {
            let words = [prefix << (32 - PREFIX_BITS), 0, 0, 0, 0];
            let mut all = table.encodings.iter().map(|(encoding, _)| encoding).zip(0..);
            let found = all.find(|(encoding, _)| encoding.marks[0].is_on(&words));
            found.map_or((u8::MAX, false), |(encoding, at)| (at, encoding.marks.len() == 1))
        };
        let candidates = (0..1 << PREFIX_BITS).map(candidate).collect();
        let skimmer = Skimmer::new(&table, family);
        Some(Self { processor, wave_size, family, table, skimmer, candidates })
    }

    /// The instruction at the start of `bytes`, unless its opcode is unknown or it is cut short.
    #[inline]
    pub fn decode(&self, bytes: &[u8]) -> Option<Instruction<'_>> {
        let padded = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; size_of::<Words>()];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let words: Words = std::array::from_fn(|at| u32::from_le_bytes(padded.as_chunks().0[at]));
        let (first, is_certain) = self.candidates[(words[0] >> (32 - PREFIX_BITS)) as usize];
        let mut candidates = self.table.encodings.get(usize::from(first)..)?.iter();
        let (encoding, opcodes) = candidates.find(|(it, _)| is_certain || it.matches(&words))?;
        let opcode = &opcodes[encoding.opcode_of(&words) as usize];
        if opcode.name.is_empty() {
            return None;
        }
        let uses = &self.table.uses[opcode.uses.start as usize..opcode.uses.end as usize];
        let mut instruction =
            Instruction { decoder: self, encoding, opcode, uses, words, tail: Tail::None };
        instruction.tail = instruction.find_tail();
        (instruction.size() <= bytes.len()).then_some(instruction)
    }
}

/// What follows the words that an encoding always has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tail {
    None,
    Literal,
    WideLiteral,
    /// A word that holds the real first source, and how lanes are swapped.
    Dpp,
    /// A word that holds the real first source, and which bytes of the operands count.
    Sdwa,
}

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Registers(Registers),
    Constant(u32),
    /// VCC, which the opcode implies.
    ImpliedVcc,
    /// One or both halves of VCC, numbered as if they were SGPRs.
    Vcc(Registers),
    FlatScratch,
    /// The code for no register.
    Null,
    Other,
}

/// On gfx12.5, bits 8 and 9 of the numbers of VGPRs: a pair of bits for each of the three sources,
/// then one for the result. They are 0 at the start of a function, and on other processors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Banks(u8);

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    decoder: &'a Decoder,
    encoding: &'a Encoding,
    opcode: &'a Opcode,
    uses: &'a [Use],
    words: Words,
    tail: Tail,
}

impl Instruction<'_> {
    /// Its mnemonic, without a suffix for the encoding. Dual operations are joined by `::`.
    pub fn name(&self) -> &'static str {
        self.opcode.name
    }

    /// Its length in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        let tail = match self.tail {
            Tail::None => 0,
            Tail::WideLiteral => 2,
            Tail::Literal | Tail::Dpp | Tail::Sdwa => 1,
        };
        4 * (usize::from(self.encoding.words) + tail)
    }

    /// The VGPRs, AGPRs and SGPRs that it names.
    pub fn registers(&self, banks: Banks) -> Vec<Registers> {
        let mut all = Vec::new();
        self.for_each_operand(banks, |_, operand| {
            if let Operand::Registers(registers) = operand {
                all.push(registers);
            }
        });
        all
    }

    /// The banks after it, unless it sets them from a register.
    #[inline]
    pub fn banks_after(&self, banks: Banks) -> Option<Banks> {
        const MODE: u32 = 1;
        const BANKS_AT: u32 = 12;
        let word = self.words[0];
        match self.action() {
            Action::SetBanks => Some(Banks(word as u8)),
            action @ (Action::SetHardware | Action::SetHardwareConstant)
                if self.decoder.family == Family::Gfx125 && word & 63 == MODE =>
            {
                // MODE has the result's pair first.
                let (shift, count) = (word >> 6 & 31, (word >> 11 & 31) + 1);
                let written = (u32::MAX >> (32 - count) << shift >> BANKS_AT) as u8;
                match action {
                    // The hardware takes the banks from the literal, whichever bits are asked for.
                    Action::SetHardwareConstant => {
                        Some(Banks(((self.words[1] >> BANKS_AT) as u8).rotate_right(2)))
                    }
                    _ => (written == 0).then_some(banks),
                }
            }
            _ => Some(banks),
        }
    }

    #[inline]
    pub(crate) fn action(&self) -> Action {
        self.opcode.action
    }

    /// The signed constant in the low half of the first word.
    pub(crate) fn immediate(&self) -> i32 {
        (self.words[0] as i16).into()
    }

    /// The constant that a memory operation adds to its address.
    pub(crate) fn offset(&self) -> i32 {
        match self.action() {
            Action::StoreBuffer => self.encoding.offset.get(&self.words) as i32,
            _ => self.encoding.offset.signed(&self.words),
        }
    }

    /// Whether DPP or SDWA changes what its first source gives.
    fn is_swizzled(&self) -> bool {
        matches!(self.tail, Tail::Dpp | Tail::Sdwa)
    }

    /// The first operand with this role.
    pub(crate) fn operand(&self, banks: Banks, wanted: Role) -> Option<Operand> {
        let mut found = None;
        self.for_each_operand(banks, |role, operand| {
            found = found.or((role == wanted).then_some(operand));
        });
        found
    }

    #[inline]
    fn find_tail(&self) -> Tail {
        let family = self.decoder.family;
        if self.encoding.has_extensions {
            match self.words[usize::from(self.encoding.words) - 1] & 511 {
                code::DPP16 => return Tail::Dpp,
                code::DPP8 | code::DPP8_INACTIVE if family >= Family::Gfx10 => return Tail::Dpp,
                code::SDWA if family <= Family::Gfx10 => return Tail::Sdwa,
                _ => {}
            }
        }
        let mut tail = if self.opcode.has_literal { Tail::Literal } else { Tail::None };
        if self.encoding.has_literals {
            for Use { field, meanings } in self.uses {
                let code = field.bits.get(&self.words);
                if code | 1 == code::LITERAL
                    && matches!(field.role, Role::Source(_))
                    && (field.bits.count == 9 || meanings[0].0 == Kind::Scalar)
                {
                    match code {
                        code::LITERAL => tail = Tail::Literal,
                        _ if family == Family::Gfx125 => return Tail::WideLiteral,
                        _ => {}
                    }
                }
            }
        }
        // `v_fmaak_f64` and `v_fmamk_f64`.
        if self.opcode.has_literal && self.opcode.name.ends_with("f64") {
            return Tail::WideLiteral;
        }
        tail
    }

    fn tail_word(&self) -> u32 {
        self.words.get(usize::from(self.encoding.words)).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn for_each_operand(&self, banks: Banks, mut visit: impl FnMut(Role, Operand)) {
        for Use { field, meanings } in self.uses {
            let switches = field.switches.iter().rev();
            let index =
                switches.fold(0, |index, it| index << 1 | usize::from(it.is_on(&self.words)));
            let (mut kind, count) = meanings[index];
            let mut number = match field.numbering {
                Numbering::Step(step) => field.bits.get(&self.words) * u32::from(step),
                Numbering::Opposite(other) => {
                    field.bits.get(&self.words) << 1 | other.get(&self.words) ^ 1
                }
            };
            if kind == Kind::Unused {
                continue;
            } else if self.is_swizzled()
                && matches!(field.role, Role::Source(0 | 1))
                && self.encoding.words == 1
                || self.is_swizzled() && field.role == Role::Source(0)
            {
                (kind, number) = self.swizzled_source(field.role, kind, number);
            } else if field.bits.count == 9 {
                match number.checked_sub(code::FIRST_VGPR) {
                    Some(vector) if kind == Kind::Scalar => (kind, number) = (Kind::Vector, vector),
                    Some(vector) => number = vector,
                    None => kind = Kind::Scalar,
                }
            }
            let vector = |file, number: u32| {
                let high = if banks.0 == 0 { 0 } else { self.bank(field.name, field.bank, banks) };
                Operand::Registers(Registers {
                    file,
                    first: number as u16 | high,
                    count: count.into(),
                })
            };
            let operand = match kind {
                Kind::Scalar | Kind::Unused => self.scalar(number, count),
                Kind::Vector => vector(File::Vector, number),
                Kind::Half => vector(File::Vector, number & 127),
                Kind::Accumulator => vector(File::Accumulator, number),
            };
            visit(field.role, operand);
        }
        // With SDWA a comparison can write other registers than VCC.
        let tail = self.tail_word();
        if self.tail == Tail::Sdwa
            && self.encoding.name == "vopc"
            && self.has_scalar_sdwa()
            && tail >> 15 & 1 == 1
        {
            if self.opcode.uses_vcc {
                let count = (self.decoder.wave_size.lanes() / 32) as u8;
                visit(Role::Result, self.scalar(tail >> 8 & 127, count));
            }
        } else if self.opcode.uses_vcc {
            visit(Role::Input, Operand::ImpliedVcc);
        }
    }

    fn has_scalar_sdwa(&self) -> bool {
        self.decoder.family != Family::Gfx8
    }

    fn swizzled_source(&self, role: Role, kind: Kind, number: u32) -> (Kind, u32) {
        let tail = [self.tail_word(), 0, 0, 0, 0];
        let (number, scalar_bit) =
            if role == Role::Source(0) { (tail[0] & 255, 23) } else { (number, 31) };
        let is_scalar = self.tail == Tail::Sdwa
            && self.has_scalar_sdwa()
            && bits(scalar_bit, 1).get(&tail) == 1;
        (if is_scalar { Kind::Scalar } else { kind }, number)
    }

    #[cold]
    fn bank(&self, field: &str, pair: Option<u8>, banks: Banks) -> u16 {
        // In `v_fmamk` the literal is the second source, so the field of that name is the third.
        let mut operations = self.opcode.name.split("::");
        let operation = if field.starts_with('y') { operations.last() } else { operations.next() };
        let is_third = pair == Some(1) && operation.is_some_and(|name| name.contains("fmamk"));
        let pair = if is_third { Some(2) } else { pair };
        pair.map_or(0, |pair| u16::from(banks.0 >> (2 * pair) & 3) << 8)
    }

    #[inline]
    fn scalar(&self, code: u32, count: u8) -> Operand {
        let family = self.decoder.family;
        if code < family.sgprs() {
            // A run starts at a multiple of two or four, whatever the low bits say.
            let first = code as u16 & !(u16::from(count).next_power_of_two().min(4) - 1);
            return Operand::Registers(Registers {
                file: File::Scalar,
                first,
                count: count.into(),
            });
        }
        match code {
            _ if code & !1 == code::FLAT_SCRATCH => Operand::FlatScratch,
            _ if code & !1 == code::VCC => Operand::Vcc(Registers {
                file: File::Scalar,
                first: code as u16,
                count: count.into(),
            }),
            _ if code == family.null() => Operand::Null,
            code::ZERO..code::MINUS_ONE => Operand::Constant(code - code::ZERO),
            code::MINUS_ONE..=208 => Operand::Constant(!(code - code::MINUS_ONE)),
            code::WIDE_LITERAL | code::LITERAL
                if matches!(self.tail, Tail::Literal | Tail::WideLiteral) =>
            {
                Operand::Constant(self.tail_word())
            }
            _ => Operand::Other,
        }
    }
}
