//! A cursor over MessagePack that builds no tree: the link copies the bytes, and changes few.

use rmp::Marker;

/// Every method gives `None` if the bytes are truncated or hold another type.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(crate) at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count as usize)?;
        self.at += taken.len();
        Some(taken)
    }

    #[inline]
    fn marker(&mut self) -> Option<Marker> {
        Some(Marker::from_u8(self.take(1)?[0]))
    }

    #[inline]
    fn big_endian(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// The number of key-value pairs that follow.
    pub(crate) fn map(&mut self) -> Option<u64> {
        match self.marker()? {
            Marker::FixMap(count) => Some(count.into()),
            Marker::Map16 => self.big_endian(2),
            Marker::Map32 => self.big_endian(4),
            _ => None,
        }
    }

    /// The number of values that follow.
    pub(crate) fn array(&mut self) -> Option<u64> {
        match self.marker()? {
            Marker::FixArray(count) => Some(count.into()),
            Marker::Array16 => self.big_endian(2),
            Marker::Array32 => self.big_endian(4),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn string(&mut self) -> Option<&'a [u8]> {
        let length = match self.marker()? {
            Marker::FixStr(length) => length.into(),
            Marker::Str8 => self.big_endian(1)?,
            Marker::Str16 => self.big_endian(2)?,
            Marker::Str32 => self.big_endian(4)?,
            _ => return None,
        };
        self.take(length)
    }

    /// A number that is not negative, or a boolean as 0 or 1.
    pub(crate) fn number(&mut self) -> Option<u32> {
        let (size, signed) = match self.marker()? {
            Marker::FixPos(value) => return Some(value.into()),
            Marker::False => return Some(0),
            Marker::True => return Some(1),
            Marker::U8 => (1, false),
            Marker::U16 => (2, false),
            Marker::U32 => (4, false),
            Marker::U64 => (8, false),
            Marker::I8 => (1, true),
            Marker::I16 => (2, true),
            Marker::I32 => (4, true),
            Marker::I64 => (8, true),
            _ => return None,
        };
        let value = self.big_endian(size)?;
        if signed && value >> (size * 8 - 1) != 0 { None } else { value.try_into().ok() }
    }

    /// Steps over one value of any depth, and returns its bytes.
    pub(crate) fn value(&mut self) -> Option<&'a [u8]> {
        let start = self.at;
        let mut pending = 1_u64;
        while pending > 0 {
            let (bytes, values) = match self.marker()? {
                Marker::FixStr(length) => (length.into(), 0),
                Marker::FixPos(_) | Marker::FixNeg(_) => (0, 0),
                Marker::Null | Marker::True | Marker::False => (0, 0),
                Marker::FixArray(count) => (0, count.into()),
                Marker::FixMap(count) => (0, u64::from(count) * 2),
                Marker::Array16 => (0, self.big_endian(2)?),
                Marker::Array32 => (0, self.big_endian(4)?),
                Marker::Map16 => (0, self.big_endian(2)? * 2),
                Marker::Map32 => (0, self.big_endian(4)? * 2),
                Marker::U8 | Marker::I8 => (1, 0),
                Marker::U16 | Marker::I16 | Marker::FixExt1 => (2, 0),
                Marker::FixExt2 => (3, 0),
                Marker::U32 | Marker::I32 | Marker::F32 => (4, 0),
                Marker::FixExt4 => (5, 0),
                Marker::U64 | Marker::I64 | Marker::F64 => (8, 0),
                Marker::FixExt8 => (9, 0),
                Marker::FixExt16 => (17, 0),
                Marker::Str8 | Marker::Bin8 => (self.big_endian(1)?, 0),
                Marker::Str16 | Marker::Bin16 => (self.big_endian(2)?, 0),
                Marker::Str32 | Marker::Bin32 => (self.big_endian(4)?, 0),
                Marker::Ext8 => (self.big_endian(1)? + 1, 0),
                Marker::Ext16 => (self.big_endian(2)? + 1, 0),
                Marker::Ext32 => (self.big_endian(4)? + 1, 0),
                Marker::Reserved => return None,
            };
            self.take(bytes)?;
            pending = (pending - 1).checked_add(values)?;
        }
        Some(self.since(start))
    }

    pub(crate) fn since(&self, start: usize) -> &'a [u8] {
        &self.bytes[start..self.at]
    }
}
