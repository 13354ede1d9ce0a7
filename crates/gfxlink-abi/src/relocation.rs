//! The `R_AMDGPU_*` relocation types, and the other ELF numbers that are specific to AMD GPUs.

/// The section index of an LDS variable or named barrier. The symbol's value is its alignment.
pub const SHN_AMDGPU_LDS: u16 = 0xff00;

/// What a relocation's value is measured from and to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Base {
    /// The symbol's address plus the addend.
    Absolute,
    /// The same, less the address of the field.
    Relative,
    /// The address of the symbol's GOT slot plus the addend, less the address of the field.
    Got,
    /// The load address plus the addend. Only linked files have it.
    Load,
}

/// Which part of the value a relocation stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// Nothing.
    Nothing,
    /// The low 32 bits.
    Low,
    /// The high 32 bits.
    High,
    /// All of it, which must fit 32 bits.
    Word,
    /// All 64 bits.
    Double,
    /// A branch's distance in words from the next instruction, which must fit 16 bits.
    Branch,
}

impl Part {
    /// The size of the field in bytes.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Branch => 2,
            Self::Low | Self::High | Self::Word => 4,
            Self::Double => 8,
        }
    }
}

macro_rules! types {
    ($($variant:ident = $number:literal, $name:literal, $base:ident, $part:ident;)+) => {
        /// A relocation type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Type {
            $(#[doc = concat!("`R_AMDGPU_", $name, "`")] $variant = $number,)+
        }

        impl Type {
            /// The type with this number.
            #[inline]
            pub fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)+
                    _ => None,
                }
            }

            /// The name, such as `R_AMDGPU_ABS64`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("R_AMDGPU_", $name),)+
                }
            }

            /// How the value is computed.
            #[inline]
            pub fn base(self) -> Base {
                match self {
                    $(Self::$variant => Base::$base,)+
                }
            }

            /// How the value is stored.
            #[inline]
            pub fn part(self) -> Part {
                match self {
                    $(Self::$variant => Part::$part,)+
                }
            }
        }
    };
}

types! {
    None = 0, "NONE", Absolute, Nothing;
    Abs32Lo = 1, "ABS32_LO", Absolute, Low;
    Abs32Hi = 2, "ABS32_HI", Absolute, High;
    Abs64 = 3, "ABS64", Absolute, Double;
    Rel32 = 4, "REL32", Relative, Word;
    Rel64 = 5, "REL64", Relative, Double;
    Abs32 = 6, "ABS32", Absolute, Word;
    GotPcRel = 7, "GOTPCREL", Got, Word;
    GotPcRel32Lo = 8, "GOTPCREL32_LO", Got, Low;
    GotPcRel32Hi = 9, "GOTPCREL32_HI", Got, High;
    Rel32Lo = 10, "REL32_LO", Relative, Low;
    Rel32Hi = 11, "REL32_HI", Relative, High;
    Relative64 = 13, "RELATIVE64", Load, Double;
    Rel16 = 14, "REL16", Relative, Branch;
}
