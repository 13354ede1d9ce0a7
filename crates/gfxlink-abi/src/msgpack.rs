//! Reads MessagePack in place, for those who want a few values of a large note and no tree.

use rmp::Marker;

/// MessagePack that is cut short, or a value of another type than the reader asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at byte {offset}")]
#[non_exhaustive]
pub struct Unexpected {
    /// What should be there, such as `a string`.
    pub expected: &'static str,
    /// Where the value starts.
    pub offset: usize,
}

type Result<T> = std::result::Result<T, Unexpected>;

/// A position in MessagePack. Each read moves past one value, or past the head of a map or array;
/// a read that fails does not move.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor at the start of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, length: bytes.len() }
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    /// The bytes that have not been read.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Moves past what `read` takes, unless it fails.
    #[inline]
    pub(crate) fn read<T>(
        &mut self,
        expected: &'static str,
        read: impl FnOnce(&mut &'a [u8]) -> Option<T>,
    ) -> Result<T> {
        let mut rest = self.rest;
        let value = read(&mut rest).ok_or(Unexpected { expected, offset: self.offset() })?;
        self.rest = rest;
        Ok(value)
    }

    /// The number of pairs in the map that follows. Fails on any other value.
    pub fn map(&mut self) -> Result<u32> {
        self.read("a map", |rest| rmp::decode::read_map_len(rest).ok())
    }

    /// The number of items in the array that follows. Fails on any other value.
    pub fn array(&mut self) -> Result<u32> {
        self.read("an array", |rest| rmp::decode::read_array_len(rest).ok())
    }

    /// A string's bytes. Fails on any other value.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        self.read("a string", |rest| {
            let length = rmp::decode::read_str_len(rest).ok()?;
            rest.split_off(..length as usize)
        })
    }

    /// An integer. Fails on one that is negative or too large, and on any other value.
    pub fn u32(&mut self) -> Result<u32> {
        self.read("a 32-bit count", |rest| rmp::decode::read_int(rest).ok())
    }

    /// A boolean. Fails on any other value.
    pub fn boolean(&mut self) -> Result<bool> {
        self.read("a boolean", |rest| rmp::decode::read_bool(rest).ok())
    }

    /// Moves past a value with all that it contains, and returns its bytes. Fails if it is not whole.
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        self.read("a whole value", |rest| {
            let (mut at, mut pending) = (0, 1u64);
            while pending > 0 {
                let (size, children) = measure(rest.get(at..)?)?;
                at += size;
                pending = (pending - 1).checked_add(children)?;
            }
            rest.split_off(..at)
        })
    }

    /// As [`skip`](Self::skip) but quicker, if what follows equals a value that `skip` has returned.
    pub fn skip_same(&mut self, value: &[u8]) -> Option<&'a [u8]> {
        let is_same = !value.is_empty() && self.rest.starts_with(value);
        is_same.then(|| self.rest.split_off(..value.len()))?
    }
}

/// The size of the first value without its children, and their number.
#[inline]
fn measure(bytes: &[u8]) -> Option<(usize, u64)> {
    let marker = *bytes.first()?;
    // Short strings are most of a note, and decoding their marker in full doubles its cost.
    if marker & 0xe0 == 0xa0 {
        return Some((1 + usize::from(marker & 0x1f), 0));
    }
    // Small numbers and small maps are nearly all the rest.
    if marker < 0x90 {
        return Some((1, 2 * u64::from(marker.saturating_sub(0x80))));
    }
    let count = |width: usize| {
        Some(bytes.get(1..=width)?.iter().fold(0, |count, &byte| count << 8 | u64::from(byte)))
    };
    let sized = |width: usize, extra: usize| Some((1 + width + extra + count(width)? as usize, 0));
    Some(match Marker::from_u8(marker) {
        Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False => {
            (1, 0)
        }
        Marker::FixMap(pairs) => (1, 2 * u64::from(pairs)),
        Marker::FixArray(items) => (1, u64::from(items)),
        Marker::FixStr(length) => (1 + usize::from(length), 0),
        Marker::U8 | Marker::I8 => (2, 0),
        Marker::U16 | Marker::I16 | Marker::FixExt1 => (3, 0),
        Marker::FixExt2 => (4, 0),
        Marker::U32 | Marker::I32 | Marker::F32 => (5, 0),
        Marker::FixExt4 => (6, 0),
        Marker::U64 | Marker::I64 | Marker::F64 => (9, 0),
        Marker::FixExt8 => (10, 0),
        Marker::FixExt16 => (18, 0),
        Marker::Str8 | Marker::Bin8 => sized(1, 0)?,
        Marker::Str16 | Marker::Bin16 => sized(2, 0)?,
        Marker::Str32 | Marker::Bin32 => sized(4, 0)?,
        Marker::Ext8 => sized(1, 1)?,
        Marker::Ext16 => sized(2, 1)?,
        Marker::Ext32 => sized(4, 1)?,
        Marker::Array16 => (3, count(2)?),
        Marker::Array32 => (5, count(4)?),
        Marker::Map16 => (3, 2 * count(2)?),
        Marker::Map32 => (5, 2 * count(4)?),
        Marker::Reserved => return None,
    })
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    #[test]
    fn skips_exactly_what_rmpv_writes() {
        let mut values = vec![Value::Nil, true.into(), 1.5f32.into(), 1.5f64.into()];
        values.extend((0..63).flat_map(|bit| [Value::from(1i64 << bit), (-1i64 << bit).into()]));
        for size in [0, 1, 2, 4, 8, 16, 31, 32, 300, 70_000] {
            values.extend([
                "x".repeat(size).into(),
                Value::Binary(vec![0; size]),
                Value::Ext(1, vec![0; size]),
                Value::Array(vec![Value::Nil; size]),
                Value::Map(vec![(Value::Nil, "v".into()); size]),
            ]);
        }
        values.push(Value::Array(values.clone()));
        for value in values {
            let mut bytes = Vec::new();
            rmpv::encode::write_value(&mut bytes, &value).unwrap();
            let length = bytes.len();
            assert!(Cursor::new(&bytes[..length - 1]).skip().is_err());
            bytes.push(0);
            assert_eq!(Cursor::new(&bytes).skip().map(<[u8]>::len), Ok(length));
        }
    }

    #[test]
    fn a_failed_read_says_where_and_stays_there() {
        let mut cursor = Cursor::new(b"\x81\xa1k\xcd\x01\x00");
        assert_eq!((cursor.map(), cursor.string()), (Ok(1), Ok(&b"k"[..])));
        assert_eq!(cursor.string().unwrap_err().to_string(), "expected a string at byte 3");
        assert_eq!(cursor.u32(), Ok(256));
    }
}
