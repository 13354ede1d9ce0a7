//! What code needs of the hardware: one function's, or the total over all that it reaches.

use std::ops::{BitOr, BitOrAssign};

/// Facts that hold for a caller if they hold for any callee.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits(pub(crate) u16);

impl Traits {
    pub(crate) const VCC: Self = Self(1 << 0);
    pub(crate) const FLAT_SCRATCH: Self = Self(1 << 1);
    /// A frame of no fixed size.
    pub(crate) const DYNAMIC_FRAME: Self = Self(1 << 2);
    pub(crate) const RECURSION: Self = Self(1 << 3);
    pub(crate) const WAVE32: Self = Self(1 << 4);
    pub(crate) const WAVE64: Self = Self(1 << 5);
    /// Code from a file that has `printf` formats.
    pub(crate) const PRINTF: Self = Self(1 << 6);
    /// A use of an LDS variable or a named barrier.
    pub(crate) const LDS: Self = Self(1 << 7);

    /// Code without a record.
    pub(crate) const UNKNOWN: Self = Self(1 << 8);

    /// Whether it has any of these.
    #[inline]
    pub(crate) fn has(self, traits: Self) -> bool {
        self.0 & traits.0 != 0
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Traits {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Every figure saturates, far above what any processor has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    /// Bytes per lane.
    pub(crate) stack: u32,
    pub(crate) vgprs: u16,
    pub(crate) agprs: u16,
    pub(crate) sgprs: u16,
    pub(crate) traits: Traits,
}

impl Needs {
    /// Enough for either.
    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            stack: self.stack.max(other.stack),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            sgprs: self.sgprs.max(other.sgprs),
            traits: self.traits | other.traits,
        }
    }

    /// Enough for both at once: they share registers, and their frames pile up.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self { stack: self.stack.saturating_add(other.stack), ..self.or(other) }
    }
}
