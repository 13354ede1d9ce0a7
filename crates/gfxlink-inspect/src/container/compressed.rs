//! The compressed bundle (`CCOB`): a header, then a bundle as one zlib or zstd stream.

pub(crate) use gfxlink_abi::magic::COMPRESSED_BUNDLE as MAGIC;

use super::ContainerError;
use super::inflate::{Inflater, Method, Packed};
use super::part::number;

pub(super) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

struct Header {
    method: Method,
    /// The size with the header; version 1 does not state it.
    total_size: Option<u64>,
    inflated_size: u64,
    data_at: usize,
}

fn damaged(detail: &str) -> ContainerError {
    ContainerError::damaged("compressed bundle", detail)
}

fn header(bytes: &[u8]) -> Result<Header, ContainerError> {
    let field =
        |at, width| number(bytes, at, width).ok_or_else(|| damaged("its header is cut short"));
    let (total_size, inflated_size, data_at) = match field(4, 2)? {
        1 => (None, field(8, 4)?, 20),
        2 => (Some(field(8, 4)?), field(12, 4)?, 24),
        3 => (Some(field(8, 8)?), field(16, 8)?, 32),
        version => return Err(ContainerError::unknown("compressed bundle version", version)),
    };
    let method = match field(6, 2)? {
        0 => Method::Zlib,
        1 => Method::Zstd,
        method => return Err(ContainerError::unknown("compression method", method)),
    };
    Ok(Header { method, total_size, inflated_size, data_at })
}

/// The version of the compressed bundle at the start of `bytes`.
pub(crate) fn version(bytes: &[u8]) -> u16 {
    number(bytes, 4, 2).unwrap_or(0) as u16
}

/// Whether the magic at the start of `bytes` is more than four letters that happen to be there.
pub(crate) fn is_plausible(bytes: &[u8]) -> bool {
    header(bytes).is_ok_and(|header| {
        let stream = if header.method == Method::Zstd { ZSTD_MAGIC } else { b"\x78" };
        bytes.get(header.data_at..).is_some_and(|data| data.starts_with(stream))
    })
}

/// The compressed bundle at the start of `bytes`, and its length. Only version 1 needs an inflater.
pub(crate) fn read<'a>(
    bytes: &'a [u8],
    inflater: Option<&Inflater>,
) -> Result<(Packed<'a>, usize), ContainerError> {
    let Header { method, total_size, inflated_size, data_at } = header(bytes)?;
    let cut_short = || damaged("it is cut short");
    let end = total_size.map_or(bytes.len(), |size| usize::try_from(size).unwrap_or(usize::MAX));
    let data = bytes.get(data_at..end).ok_or_else(cut_short)?;
    let mut packed = Packed { data, method, size: inflated_size, crc32: None };
    if total_size.is_none() {
        packed.data = &data[..inflater.ok_or_else(cut_short)?.stream_length(&packed)?];
    }
    let length = data_at + packed.data.len();
    Ok((packed, length))
}
