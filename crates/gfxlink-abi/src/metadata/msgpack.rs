//! MessagePack, the encoding of the metadata note from code object version 3 on.

use std::borrow::Cow;

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::{MAX_DEPTH, Node, Value};
use crate::problem::Problem;

/// The document in a note. Zero bytes after it are padding.
///
/// # Errors
/// If the bytes end early, nest deeper than [`MAX_DEPTH`], hold an extension type, or go on
/// after the document.
pub fn read(bytes: &[u8]) -> Result<Node<'_>, Problem> {
    let mut reader = Reader { bytes, at: 0 };
    let root = reader.node(0)?;
    if bytes[reader.at..].iter().any(|&byte| byte != 0) {
        return Err(Problem::error(reader.at, "more bytes follow the MessagePack document"));
    }
    Ok(root)
}

/// Unlike `rmpv`, this keeps each value's offset for messages.
struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: u64) -> Result<&'a [u8], Problem> {
        let taken = usize::try_from(count).ok().and_then(|n| self.bytes[self.at..].get(..n));
        let taken = taken.ok_or_else(|| Problem::error(self.at, "the MessagePack is cut short"))?;
        self.at += taken.len();
        Ok(taken)
    }

    fn unsigned(&mut self, size: u64) -> Result<u64, Problem> {
        Ok(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn signed(&mut self, size: u64) -> Result<Value<'a>, Problem> {
        let unused = 64 - 8 * size;
        Ok(((self.unsigned(size)? << unused) as i64 >> unused).into())
    }

    fn node(&mut self, depth: usize) -> Result<Node<'a>, Problem> {
        let at = self.at;
        if depth > MAX_DEPTH {
            return Err(Problem::error(at, format!("nesting is deeper than {MAX_DEPTH} levels")));
        }
        let code = self.take(1)?[0];
        // The markers of one family follow each other, and each doubles the size.
        let size = |first: Marker, smallest: u64| smallest << (code - first.to_u8());
        let value = match Marker::from_u8(code) {
            Marker::Null => Value::Null,
            Marker::True => Value::Bool(true),
            Marker::False => Value::Bool(false),
            Marker::FixPos(number) => Value::Unsigned(number.into()),
            Marker::FixNeg(number) => Value::Negative(number.into()),
            Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
                Value::Unsigned(self.unsigned(size(Marker::U8, 1))?)
            }
            Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => {
                self.signed(size(Marker::I8, 1))?
            }
            Marker::F32 => Value::Float(f32::from_bits(self.unsigned(4)? as u32).into()),
            Marker::F64 => Value::Float(f64::from_bits(self.unsigned(8)?)),
            Marker::FixStr(length) => self.text(length.into())?,
            Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                let length = self.unsigned(size(Marker::Str8, 1))?;
                self.text(length)?
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
                let length = self.unsigned(size(Marker::Bin8, 1))?;
                Value::Bytes(self.take(length)?.into())
            }
            Marker::FixArray(count) => self.list(count.into(), depth)?,
            Marker::Array16 | Marker::Array32 => {
                let count = self.unsigned(size(Marker::Array16, 2))?;
                self.list(count, depth)?
            }
            Marker::FixMap(count) => self.map(count.into(), depth)?,
            Marker::Map16 | Marker::Map32 => {
                let count = self.unsigned(size(Marker::Map16, 2))?;
                self.map(count, depth)?
            }
            _ => return Err(Problem::error(at, format!("unsupported MessagePack type {code:#x}"))),
        };
        Ok(Node { value, at })
    }

    fn text(&mut self, length: u64) -> Result<Value<'a>, Problem> {
        let bytes = self.take(length)?;
        let lossy = |_| String::from_utf8_lossy(bytes);
        Ok(Value::Text(str::from_utf8(bytes).map_or_else(lossy, Cow::Borrowed)))
    }

    fn list(&mut self, count: u64, depth: usize) -> Result<Value<'a>, Problem> {
        let mut items = Vec::with_capacity(count.min(64) as usize);
        for _ in 0..count {
            items.push(self.node(depth + 1)?);
        }
        Ok(Value::List(items))
    }

    fn map(&mut self, count: u64, depth: usize) -> Result<Value<'a>, Problem> {
        let mut entries = Vec::with_capacity(count.min(64) as usize);
        for _ in 0..count {
            entries.push((self.node(depth + 1)?, self.node(depth + 1)?));
        }
        Ok(Value::Map(entries))
    }
}

/// A document in the shortest encodings, with its keys in the order that it has them.
pub fn write(document: &Node) -> Vec<u8> {
    let mut out = ByteBuf::new();
    append(&mut out, document);
    out.into_vec()
}

fn append(out: &mut ByteBuf, node: &Node) {
    // Writing to memory cannot fail.
    let _infallible = match &*node.value.resolved() {
        Value::Null => encode::write_nil(out).is_ok(),
        &Value::Bool(truth) => encode::write_bool(out, truth).is_ok(),
        &Value::Unsigned(number) => encode::write_uint(out, number).is_ok(),
        &Value::Negative(number) => encode::write_sint(out, number).is_ok(),
        &Value::Float(number)
            if (number as f32).is_normal() && f64::from(number as f32) == number =>
        {
            encode::write_f32(out, number as f32).is_ok()
        }
        &Value::Float(number) => encode::write_f64(out, number).is_ok(),
        Value::Text(text) | Value::Untyped(text) => encode::write_str(out, text).is_ok(),
        Value::Bytes(bytes) => encode::write_bin(out, bytes).is_ok(),
        Value::List(items) => {
            let written = encode::write_array_len(out, items.len() as u32).is_ok();
            items.iter().for_each(|item| append(out, item));
            written
        }
        Value::Map(entries) => {
            let written = encode::write_map_len(out, entries.len() as u32).is_ok();
            entries.iter().flat_map(|(key, value)| [key, value]).for_each(|n| append(out, n));
            written
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_reads_and_writes_back() {
        let bytes =
            b"\x98\x7f\xcc\x80\xcd\x01\x00\xcf\0\0\0\x01\0\0\0\0\xff\xd1\xff\x7f\xc0\x81\xa1k\xc3";
        let document = read(bytes).unwrap();
        let numbers: Vec<_> = document.items().iter().filter_map(|n| n.value.number()).collect();
        assert_eq!(numbers, [127, 128, 256, 1 << 32, -1, -129]);
        assert_eq!(write(&document), bytes);
    }

    #[test]
    fn huge_counts_and_deep_nesting_are_errors() {
        assert_eq!(read(b"\xdd\xff\xff\xff\xff\x01").unwrap_err().at, 6);
        assert_eq!(read(&[0x91; 100_000]).unwrap_err().at, MAX_DEPTH + 1);
    }
}
