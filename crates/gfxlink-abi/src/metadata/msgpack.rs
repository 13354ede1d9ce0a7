//! MessagePack, the encoding of the metadata note from code object version 3 on.

use rmp::encode::{self, ByteBuf};
use rmp::{Marker, decode};

use super::{Node, Value, check_depth};
use crate::msgpack::{Cursor, Unexpected};
use crate::problem::Problem;

/// The most items for which a stated count reserves room: the count may be a lie.
const MAX_RESERVED: u32 = 64;

/// The document in a note. Zero bytes after it are padding.
///
/// # Errors
/// If the bytes end early, nest deeper than 64 levels, hold an extension type, or go on
/// after the document.
pub fn read(bytes: &[u8]) -> Result<Node<'_>, Problem> {
    let mut cursor = Cursor::new(bytes);
    let root = node(&mut cursor, 0)?;
    if cursor.rest().iter().any(|&byte| byte != 0) {
        return Err(Problem::error(cursor.offset(), "more bytes follow the MessagePack document"));
    }
    Ok(root)
}

fn node<'a>(cursor: &mut Cursor<'a>, depth: usize) -> Result<Node<'a>, Problem> {
    let at = cursor.offset();
    check_depth(depth, at)?;
    let cut_short = || Problem::error(at, "the MessagePack is cut short");
    let value = match Marker::from_u8(*cursor.rest().first().ok_or_else(cut_short)?) {
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let count = cursor.array().map_err(|_| cut_short())?;
            Value::List(several(count, || node(cursor, depth + 1))?)
        }
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let count = cursor.map().map_err(|_| cut_short())?;
            Value::Map(several(count, || Ok((node(cursor, depth + 1)?, node(cursor, depth + 1)?)))?)
        }
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let bytes = cursor.string().map_err(|_| cut_short())?;
            // The strict check is much the faster.
            let lossy = |_| String::from_utf8_lossy(bytes);
            Value::Text(str::from_utf8(bytes).map_or_else(lossy, Into::into))
        }
        marker => scalar(cursor, marker)
            .map_err(|cause| Problem::error(at, format!("expected {}", cause.expected)))?,
    };
    Ok(Node { value, at })
}

fn several<T>(count: u32, mut read: impl FnMut() -> Result<T, Problem>) -> Result<Vec<T>, Problem> {
    let mut all = Vec::with_capacity(count.min(MAX_RESERVED) as usize);
    for _ in 0..count {
        all.push(read()?);
    }
    Ok(all)
}

fn scalar<'a>(cursor: &mut Cursor<'a>, marker: Marker) -> Result<Value<'a>, Unexpected> {
    cursor.read("a whole MessagePack value that is no extension", |rest| match marker {
        Marker::Null => decode::read_nil(rest).ok().map(|()| Value::Null),
        Marker::True | Marker::False => decode::read_bool(rest).ok().map(Value::Bool),
        Marker::F32 => decode::read_f32(rest).ok().map(|number| Value::Float(number.into())),
        Marker::F64 => decode::read_f64(rest).ok().map(Value::Float),
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
            let length = decode::read_bin_len(rest).ok()?;
            Some(Value::Bytes(rest.split_off(..length as usize)?.into()))
        }
        Marker::U64 => decode::read_u64(rest).ok().map(Value::Unsigned),
        _ => decode::read_int::<i64, _>(rest).ok().map(Value::from),
    })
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
    fn scalars_are_those_that_rmpv_wrote() {
        let cases: [(rmpv::Value, Value); 6] = [
            (u64::MAX.into(), Value::Unsigned(u64::MAX)),
            (i64::MIN.into(), Value::Negative(i64::MIN)),
            (1.5f32.into(), Value::Float(1.5)),
            (0.1f64.into(), Value::Float(0.1)),
            (rmpv::Value::Binary(vec![7; 300]), Value::Bytes(vec![7; 300].into())),
            ("é".repeat(200).into(), Value::Text("é".repeat(200).into())),
        ];
        for (written, expected) in cases {
            let mut bytes = Vec::new();
            rmpv::encode::write_value(&mut bytes, &written).unwrap();
            assert_eq!(read(&bytes).unwrap().value, expected);
            assert!(read(&bytes[..bytes.len() - 1]).is_err());
        }
        assert!(read(b"\x91\xd4\x01\x00").unwrap_err().message.contains("extension"));
    }

    #[test]
    fn huge_counts_and_deep_nesting_are_errors() {
        assert_eq!(read(b"\xdd\xff\xff\xff\xff\x01").unwrap_err().at, 6);
        assert_eq!(read(&[0x91; 100_000]).unwrap_err().at, 65);
    }
}
