//! Where each encoding keeps its opcode and its register fields.
//!
//! Only positions are written by hand. Which opcodes exist, and what each makes of a field, is
//! probed from LLVM's disassembler by `gfxlink-probe` and kept in `tables/`. A field's meaning can
//! depend on other bits, such as `offen` or `dmask`: those are its [`Switch`]es, and the tables
//! have an answer for each combination of them.

mod alu;
mod image;
mod memory;

use gfxlink_abi::target::Processor;

/// The words of the longest instruction.
pub type Words = [u32; 5];

/// The processors that share their encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Family {
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx125,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 6] =
        [Self::Gfx8, Self::Gfx9, Self::Gfx10, Self::Gfx11, Self::Gfx12, Self::Gfx125];

    /// The family of a processor from gfx8 to gfx12.5.
    pub fn of(processor: Processor) -> Option<Self> {
        match processor.generation() {
            12 if processor.addressable_vgprs() > 256 => Some(Self::Gfx125),
            generation @ 8..=12 => Some(Self::ALL[usize::from(generation) - 8]),
            _ => None,
        }
    }

    /// The encodings. An instruction has the first that it matches.
    pub fn encodings(self) -> Vec<Encoding> {
        [alu::scalar(), alu::vector(self), memory::encodings(self), image::encodings(self)].concat()
    }

    /// How many scalar codes stand for SGPRs.
    pub(crate) fn sgprs(self) -> u32 {
        if self >= Self::Gfx10 { 106 } else { 102 }
    }

    /// The scalar code that stands for no register.
    pub(crate) fn null(self) -> u32 {
        match self {
            Self::Gfx8 | Self::Gfx9 => 127,
            Self::Gfx10 => 125,
            _ => 124,
        }
    }
}

/// A run of bits within one word, counted from the start of the instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub(crate) at: u8,
    /// How many bits there are.
    pub count: u8,
}

pub(crate) const fn bits(at: u8, count: u8) -> Bits {
    Bits { at, count }
}

impl Bits {
    pub(crate) fn mask(self) -> u32 {
        ((1u64 << self.count) - 1) as u32
    }

    /// Their value.
    #[inline]
    pub fn get(self, words: &Words) -> u32 {
        words[usize::from(self.at / 32)] >> (self.at % 32) & self.mask()
    }

    /// Their value in two's complement.
    pub(crate) fn signed(self, words: &Words) -> i32 {
        let unused = 32 - u32::from(self.count);
        self.get(words).checked_shl(unused).map_or(0, |value| value as i32 >> unused)
    }

    /// Stores the low bits of `value`.
    pub fn set(self, words: &mut Words, value: u32) {
        let (word, shift) = (&mut words[usize::from(self.at / 32)], self.at % 32);
        *word = *word & !(self.mask() << shift) | (value & self.mask()) << shift;
    }
}

/// The condition that some bits have a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub Bits, pub u32);

impl Switch {
    /// Whether it holds.
    #[inline]
    pub fn is_on(self, words: &Words) -> bool {
        self.0.get(words) == self.1
    }
}

fn flag(at: u8) -> Switch {
    Switch(bits(at, 1), 1)
}

fn flags(positions: impl IntoIterator<Item = u8>) -> Vec<Switch> {
    positions.into_iter().map(flag).collect()
}

/// What a field is to its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Where the result goes.
    Result,
    /// The first, second or third source of an ALU operation.
    Source(u8),
    /// What a memory operation loads or stores.
    Data,
    /// The part of an address that differs by lane.
    Address,
    /// The part that all lanes share.
    Base,
    /// Any other input.
    Input,
}

/// How a field's value gives the number of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// It counts in steps of this many registers.
    Step(u8),
    /// It counts pairs, and the low bit is the inverse of the one here.
    Opposite(Bits),
}

/// A field that can name registers.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name in the tables.
    pub name: &'static str,
    /// Where it is. Only a field of nine bits can name both scalar and vector registers.
    pub bits: Bits,
    /// What its meaning depends on besides the opcode. The first is the lowest bit of an index.
    pub switches: Vec<Switch>,
    /// How it numbers registers.
    pub numbering: Numbering,
    pub(crate) role: Role,
    /// On gfx12.5, which pair of bits of `s_set_vgpr_msb` extends it.
    pub(crate) bank: Option<u8>,
}

fn field(name: &'static str, role: Role, at: u8, count: u8) -> Field {
    let bank = match role {
        Role::Source(position) => Some(position),
        Role::Address => Some(0),
        Role::Result | Role::Data => Some(3),
        Role::Base | Role::Input => None,
    };
    let (switches, numbering) = (Vec::new(), Numbering::Step(1));
    Field { name, bits: bits(at, count), switches, numbering, role, bank }
}

impl Field {
    fn by(self, switches: Vec<Switch>) -> Self {
        Self { switches, ..self }
    }

    fn step(self, registers: u8) -> Self {
        Self { numbering: Numbering::Step(registers), ..self }
    }

    fn bank(self, pair: u8) -> Self {
        Self { bank: Some(pair), ..self }
    }
}

/// One way to lay out an instruction.
#[derive(Clone, Debug, Default)]
pub struct Encoding {
    /// Its name in the tables.
    pub name: &'static str,
    /// What tells it from the encodings after it. The first is the top bits of the first word.
    pub marks: Vec<Switch>,
    /// The opcode's low bits, and its high bits where they lie apart.
    pub opcode: [Bits; 2],
    /// Its words, without a literal or a word for SDWA or DPP.
    pub words: u8,
    /// Its register fields.
    pub fields: Vec<Field>,
    /// Values that some opcodes insist on, for a prober to try.
    pub hints: Vec<Switch>,
    /// A source can ask for a literal.
    pub has_literals: bool,
    /// The first source can ask for a word of DPP or SDWA.
    pub(crate) has_extensions: bool,
    /// The constant that a memory operation adds to its address.
    pub(crate) offset: Bits,
}

/// An encoding of this many words that starts with the `count` bits of `prefix`.
fn encoding(name: &'static str, (prefix, count): (u32, u8), words: u8, opcode: Bits) -> Encoding {
    let marks = vec![Switch(bits(32 - count, count), prefix)];
    Encoding { name, marks, opcode: [opcode, Bits::default()], words, ..Encoding::default() }
}

impl Encoding {
    fn with(self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect(), ..self }
    }

    fn marked(mut self, mark: Switch) -> Self {
        self.marks.push(mark);
        self
    }

    fn hinted(mut self, hints: impl IntoIterator<Item = Switch>) -> Self {
        self.hints.extend(hints);
        self
    }

    fn high_opcode_bit(self, at: u8) -> Self {
        Self { opcode: [self.opcode[0], bits(at, 1)], ..self }
    }

    /// Whether an instruction has all its marks.
    #[inline]
    pub fn matches(&self, words: &Words) -> bool {
        self.marks.iter().all(|mark| mark.is_on(words))
    }

    /// How many opcodes it has room for.
    pub fn opcodes(&self) -> u32 {
        1 << (self.opcode[0].count + self.opcode[1].count)
    }

    #[inline]
    pub(crate) fn opcode_of(&self, words: &Words) -> u32 {
        self.opcode[0].get(words) | self.opcode[1].get(words) << self.opcode[0].count
    }
}
