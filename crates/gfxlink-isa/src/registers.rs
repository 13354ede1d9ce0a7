//! Registers, as instructions name them.

use std::fmt;

/// A kind of register that a descriptor allots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum File {
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
    /// SGPRs, without VCC and the other special ones.
    Scalar,
}

impl File {
    /// Every kind, in the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Vector, Self::Accumulator, Self::Scalar];

    /// `VGPR`, `AGPR` or `SGPR`.
    pub fn name(self) -> &'static str {
        ["VGPR", "AGPR", "SGPR"][self as usize]
    }
}

/// A run of registers, written `v13` or `s[4:7]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Registers {
    /// Their kind.
    pub file: File,
    /// The number of the first.
    pub first: u16,
    /// How many there are; at least one.
    pub count: u16,
}

impl Registers {
    /// How many registers of their kind a wave must own for these to be among them.
    pub fn end(self) -> u32 {
        u32::from(self.first) + u32::from(self.count)
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = ['v', 'a', 's'][self.file as usize];
        match self.count {
            1 => write!(f, "{letter}{}", self.first),
            _ => write!(f, "{letter}[{}:{}]", self.first, self.end() - 1),
        }
    }
}
