//! The members of a zip file, and a zip file of members.
//!
//! Headers are made here from the old ones, since the `rawzip` crate writes a member's sizes after
//! its data, and an installer that streams a wheel cannot find the end of a stored one then.

use std::borrow::Cow;
use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rawzip::{CompressionMethod, ZipArchive};

use crate::container::inflate::{Method, Packed};
use crate::container::part::slice;
use crate::prune::{Pieces, Refusal};

/// A field with this value, or with as much of it as fits, stands for one in a ZIP64 record.
const ESCAPE: u64 = 0xffff_ffff;
const ZIP64_FIELD: u16 = 1;
const FLAG_ENCRYPTED: u8 = 1;
const FLAG_SIZES_FOLLOW: u8 = 8;
const CENTRAL_HEADER_SIZE: usize = 46;

/// A member's contents, as they lie in the file.
pub(super) struct Data<'a> {
    bytes: Cow<'a, [u8]>,
    method: CompressionMethod,
    crc32: u32,
    /// The size once inflated.
    pub(super) size: u64,
}

pub(super) struct Member<'a> {
    pub(super) name: &'a [u8],
    pub(super) data: Data<'a>,
    /// Its old header in the central directory, which has its time and its permissions.
    pub(super) header: &'a [u8],
    /// Its extra fields, but for ZIP64's.
    pub(super) extra: Vec<u8>,
}

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::damaged(format!("damaged zip file: {cause}"))
}

impl Data<'_> {
    /// `None` if it is stored.
    pub(super) fn packed(&self) -> Result<Option<Packed<'_>>, Refusal> {
        let method = match self.method {
            CompressionMethod::STORE => return Ok(None),
            CompressionMethod::DEFLATE => Method::Deflate,
            CompressionMethod::ZSTD => Method::Zstd,
            other => return Err(Refusal::unsupported(format!("a member compressed with {other}"))),
        };
        Ok(Some(Packed { data: &self.bytes, method, size: self.size, crc32: Some(self.crc32) }))
    }

    /// The contents of a stored member. A new checksum must not vouch for damaged ones.
    pub(super) fn stored(&self) -> Result<&[u8], Refusal> {
        match crc32(&(*self.bytes).into()) == self.crc32 {
            true => Ok(&self.bytes),
            false => Err(damaged("its checksum is wrong")),
        }
    }

    /// Enough of the contents to recognise any format.
    pub(super) fn start(&self) -> Result<Cow<'_, [u8]>, Refusal> {
        match self.packed()? {
            Some(packed) if self.size > 0 => packed.start().map(Cow::Owned).map_err(damaged),
            _ => Ok(Cow::Borrowed(&self.bytes)),
        }
    }

    /// Other contents, stored if these are.
    pub(super) fn replaced(&self, contents: &Pieces) -> Result<Data<'static>, Refusal> {
        let (method, bytes) = if self.method == CompressionMethod::STORE {
            (self.method, contents.to_vec())
        } else {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            let written = contents.iter().try_for_each(|piece| encoder.write_all(piece));
            (CompressionMethod::DEFLATE, written.and_then(|()| encoder.finish()).map_err(damaged)?)
        };
        Ok(Data { bytes: bytes.into(), method, crc32: crc32(contents), size: contents.size() })
    }
}

fn crc32(contents: &Pieces) -> u32 {
    let mut crc = Crc::new();
    contents.iter().for_each(|piece| crc.update(piece));
    crc.sum()
}

/// The members, and the file's comment.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Member<'_>>, Vec<u8>), Refusal> {
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut members = Vec::new();
    for record in archive.entries() {
        let record = record.map_err(damaged)?;
        let (start, end) =
            archive.get_entry(record.wayfinder()).map_err(damaged)?.compressed_data_range();
        let (at, name_size) = (record.central_directory_offset(), record.file_path().len());
        let header = slice(bytes, at, (CENTRAL_HEADER_SIZE + name_size) as u64);
        let header = header.filter(|it| it.starts_with(b"PK\x01\x02"));
        let (header, name) =
            header.ok_or_else(|| damaged("a header is misplaced"))?.split_at(CENTRAL_HEADER_SIZE);
        if header[8] & FLAG_ENCRYPTED != 0 {
            return Err(Refusal::unsupported("an encrypted zip file"));
        }
        let fields = record.extra_fields().filter(|(id, _)| id.as_u16() != ZIP64_FIELD);
        let extra = fields.flat_map(|(id, field)| extra_field(id.as_u16(), field)).collect();
        let data = Data {
            bytes: bytes[start as usize..end as usize].into(),
            method: record.compression_method(),
            crc32: record.crc32(),
            size: record.uncompressed_size_hint(),
        };
        members.push(Member { name, data, header, extra });
    }
    if members.iter().map(|member| member.data.bytes.len()).sum::<usize>() > bytes.len() {
        return Err(damaged("its members overlap"));
    }
    if members.len() as u64 % (1 << 16) != archive.entries_hint() % (1 << 16) {
        return Err(damaged("its directory is cut short"));
    }
    Ok((members, archive.comment().as_bytes().to_vec()))
}

fn extra_field(id: u16, data: &[u8]) -> Vec<u8> {
    [&id.to_le_bytes(), &(data.len() as u16).to_le_bytes(), data].concat()
}

/// Numbers with their widths. One that does not fit becomes all ones.
fn numbers(fields: &[(u64, usize)]) -> Vec<u8> {
    let bytes = |&(value, width): &(u64, usize)| {
        value.min(u64::MAX >> (64 - 8 * width)).to_le_bytes().into_iter().take(width)
    };
    fields.iter().flat_map(bytes).collect()
}

/// A member's local header, and its header in the central directory.
fn headers(member: &Member, offset: u64) -> Result<[Vec<u8>; 2], Refusal> {
    let Member { name, data, header: old, extra } = member;
    let sizes = [data.size, data.bytes.len() as u64];
    let is_large = sizes.iter().any(|&size| size >= ESCAPE);
    let is_far = offset >= ESCAPE;
    let zip64 = |with_offset: bool| {
        let fields = sizes.into_iter().filter(|_| is_large).chain(with_offset.then_some(offset));
        let fields: Vec<_> = fields.flat_map(u64::to_le_bytes).collect();
        if fields.is_empty() { fields } else { extra_field(ZIP64_FIELD, &fields) }
    };
    let version = match data.method {
        CompressionMethod::STORE | CompressionMethod::DEFLATE if is_large || is_far => 45,
        CompressionMethod::STORE | CompressionMethod::DEFLATE => 20,
        _ => old[6].into(),
    };
    let [size, compressed] = sizes.map(|size| if is_large { ESCAPE } else { size });
    let common = |extra: &[u8]| {
        let flags = [old[8] & !FLAG_SIZES_FOLLOW, old[9]];
        let (method, time) = (data.method.as_u16().to_le_bytes(), &old[12..16]);
        let sizes = [(data.crc32.into(), 4), (compressed, 4), (size, 4), (name.len() as u64, 2)];
        let extra_size = numbers(&[(extra.len() as u64, 2)]);
        [&numbers(&[(version, 2)])[..], &flags, &method, time, &numbers(&sizes), &extra_size]
            .concat()
    };
    let (near, far) = (zip64(false), [&zip64(is_far)[..], extra].concat());
    if far.len() > u16::MAX.into() {
        return Err(damaged("a member has too many extra fields"));
    }
    let (made_by, attributes, offset) = (&old[4..6], &old[36..42], numbers(&[(offset, 4)]));
    Ok([
        [b"PK\x03\x04", &common(&near)[..], name, &near].concat(),
        [b"PK\x01\x02", made_by, &common(&far), &[0; 4], attributes, &offset, name, &far].concat(),
    ])
}

pub(super) fn write<'a>(
    members: impl Iterator<Item = Member<'a>>,
    comment: Vec<u8>,
) -> Result<Pieces<'a>, Refusal> {
    let (mut output, mut directory, mut count) = (Pieces::default(), Vec::new(), 0);
    for member in members {
        let [local, central] = headers(&member, output.size())?;
        output.push(local);
        output.push(member.data.bytes);
        directory.extend(central);
        count += 1;
    }
    let (start, size) = (output.size(), directory.len() as u64);
    if count >= u16::MAX.into() || start.max(size) >= ESCAPE {
        let end =
            [(44, 8), (45, 2), (45, 2), (0, 8), (count, 8), (count, 8), (size, 8), (start, 8)];
        directory.extend([b"PK\x06\x06", &numbers(&end)[..]].concat());
        directory
            .extend([b"PK\x06\x07", &numbers(&[(0, 4), (start + size, 8), (1, 4)])[..]].concat());
    }
    let end = [(0, 4), (count, 2), (count, 2), (size, 4), (start, 4), (comment.len() as u64, 2)];
    directory.extend([b"PK\x05\x06", &numbers(&end)[..], &comment].concat());
    output.push(directory);
    Ok(output)
}
