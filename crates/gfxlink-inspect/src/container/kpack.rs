//! ROCm's kpack archive: the device code of several libraries, with a MessagePack index at the end.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::inflate::{Method, Packed};
use super::part::{Content, Expect, Part, label, number, slice};
use super::{ContainerError, Packing, Skipped};

pub(super) const MAGIC: &[u8] = b"KPAK";
const MAX_INDEX_DEPTH: usize = 32;

#[derive(Deserialize)]
struct Index {
    /// By library, then by target.
    toc: BTreeMap<String, BTreeMap<String, Entry>>,
    compression_scheme: Option<String>,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
}

#[derive(Deserialize)]
struct Entry {
    ordinal: usize,
    #[serde(default)]
    original_size: u64,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

#[derive(Deserialize)]
struct Reference {
    kpack_search_paths: Vec<String>,
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_INDEX_DEPTH);
    T::deserialize(&mut decoder)
}

fn damaged(cause: impl std::fmt::Display) -> ContainerError {
    ContainerError::damaged("kpack archive", cause)
}

pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, ContainerError> {
    let cut_short = || damaged("it is cut short");
    match number(bytes, 4, 4).ok_or_else(cut_short)? {
        1 => {}
        version => return Err(ContainerError::unknown("kpack version", version)),
    }
    let index = number(bytes, 8, 8).and_then(|at| bytes.get(usize::try_from(at).ok()?..));
    let index: Index = decode(index.ok_or_else(cut_short)?).map_err(damaged)?;
    let frames = match index.compression_scheme.as_deref() {
        None | Some("none") => None,
        Some("zstd-per-kernel") => {
            Some(frames(slice(bytes, index.zstd_offset, index.zstd_size).ok_or_else(cut_short)?))
        }
        Some(scheme) => {
            return Err(ContainerError::unknown("kpack compression", format_args!("`{scheme}`")));
        }
    };
    let content = |entry: &Entry| match &frames {
        None => (index.blobs.get(entry.ordinal))
            .map(|blob| Content::within(bytes, blob.offset, blob.size, Expect::Code)),
        Some(frames) => frames.get(entry.ordinal).map(|&data| {
            let (method, size) = (Method::Zstd, entry.original_size);
            Content::Packed(Packed { data, method, size, crc32: None }, Expect::Code)
        }),
    };
    let mut parts = Vec::new();
    for (library, targets) in &index.toc {
        for (target, entry) in targets {
            let missing = || Content::Unreadable(damaged("the entry has no data"));
            let [library, target] = [library, target].map(|name| label(name.as_bytes()));
            let content = content(entry).unwrap_or_else(missing);
            let part = Part::step(format!("{library} {target}"), content);
            parts.push(part.entry(Packing::Kpack(library), target, 0));
        }
    }
    Ok(parts)
}

/// The frames that are whole, by ordinal.
fn frames(region: &[u8]) -> Vec<&[u8]> {
    let mut at = 4;
    let next = |_| {
        let frame = slice(region, at + 4, number(region, at, 4)?)?;
        at += 4 + frame.len() as u64;
        Some(frame)
    };
    (0..number(region, 0, 4).unwrap_or(0)).map_while(next).collect()
}

/// What a library keeps in place of the code that was moved to archives.
pub(super) fn reference(section: &[u8]) -> Content<'static> {
    match decode::<Reference>(section) {
        Ok(found) => Content::Skipped(Skipped::KpackReference(found.kpack_search_paths)),
        Err(cause) => {
            Content::Unreadable(ContainerError::damaged("reference to kpack archives", cause))
        }
    }
}
