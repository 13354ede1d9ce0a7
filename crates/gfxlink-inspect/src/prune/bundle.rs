//! One bundle, plain or compressed.

use std::io::{self, Write};

use md5::{Digest, Md5};

use super::series::{PAGE, Style};
use super::task::Task;
use super::{Pieces, Refusal, Repack, Rewritten};
use crate::container::inflate::Packed;
use crate::container::part::{label, slice};
use crate::container::{bundle, compressed};

const ZSTD: u16 = 1;
/// Smaller than clang's level 3 gives, and still some tens of megabytes a second.
const USUAL_LEVEL: i32 = 9;
/// For a bundle that comes out larger than it was, since its maker took more time.
const HIGH_LEVEL: i32 = 19;
/// All that a decoder accepts without being told to.
const WINDOW_LOG: u32 = 27;

struct Entry<'a> {
    id: &'a [u8],
    data: &'a [u8],
}

/// The entries that stay, and whether those are all.
fn select<'a>(task: &mut Task, bytes: &'a [u8]) -> Result<(Vec<Entry<'a>>, bool), Refusal> {
    let (table, _) = bundle::table(bytes).map_err(Refusal::damaged)?;
    let entries = table.iter().map(|entry| {
        let data =
            if entry.size == 0 { Some(&[][..]) } else { slice(bytes, entry.offset, entry.size) };
        let cut_short =
            || Refusal::damaged(format!("damaged bundle: {} is cut short", label(entry.id)));
        Ok(Entry { id: entry.id, data: data.ok_or_else(cut_short)? })
    });
    let mut entries = entries.collect::<Result<Vec<_>, Refusal>>()?;
    if entries.iter().map(|entry| entry.data.len()).sum::<usize>() > bytes.len() {
        return Err(Refusal::damaged("damaged bundle: its entries overlap"));
    }
    let held: Vec<_> = entries.iter().map(|it| (label(it.id), it.data.len() as u64)).collect();
    let mut keeps = task.decide(&held, true).into_iter();
    entries.retain(|_| keeps.next() == Some(true));
    let is_whole = entries.len() == table.len();
    Ok((entries, is_whole))
}

/// A plain bundle. The entries' bytes keep their order, as the first runtimes need.
fn join<'a>(entries: &[Entry<'a>], alignment: u64) -> Pieces<'a> {
    let mut table = [bundle::MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let table_size = table.len() + entries.iter().map(|entry| 24 + entry.id.len()).sum::<usize>();
    let start = (table_size as u64).next_multiple_of(alignment);
    let mut body = Pieces::default();
    for Entry { id, data } in entries {
        body.align(alignment);
        let fields = [start + body.size(), data.len() as u64, id.len() as u64];
        table.extend(fields.into_iter().flat_map(u64::to_le_bytes));
        table.extend_from_slice(id);
        body.push(*data);
    }
    let mut joined = Pieces::from(table);
    joined.pad_to(start);
    joined.append(body);
    joined
}

pub(super) fn plain<'a>(task: &mut Task, bytes: &'a [u8], style: Style) -> Rewritten<'a> {
    let (entries, is_whole) = select(task, bytes)?;
    match (task.request.repack, style) {
        (Repack::Compress, Style::Hcc) => {
            Err(Refusal::unsupported("HCC's bundles compressed: its runtime cannot read that"))
        }
        (Repack::Compress, _) => Ok(Some(compress(&join(&entries, PAGE), USUAL_LEVEL)?.into())),
        _ if is_whole => Ok(None),
        (_, Style::Hcc) => Ok(Some(join(&entries, 1))),
        // Early versions of clang did not align, and their small bundles would grow.
        _ => Ok(Some(join(&entries, PAGE))
            .filter(|aligned| aligned.size() < bytes.len() as u64)
            .or_else(|| Some(join(&entries, 1)))),
    }
}

pub(super) fn packed<'a>(task: &mut Task, packed: &Packed, version: u16) -> Rewritten<'a> {
    let inflated = task.inflate(packed)?;
    let (entries, is_whole) = select(task, &inflated)?;
    let joined = join(&entries, PAGE);
    let bytes = match task.request.repack {
        Repack::Decompress => joined.to_vec(),
        // HIP misreads version 1. Version 3 needs a later ROCm than version 2.
        Repack::AsBefore if is_whole && version > 1 => return Ok(None),
        Repack::Compress if is_whole && version == 2 => return Ok(None),
        _ => match compress(&joined, USUAL_LEVEL)? {
            usual if usual.len() <= packed.data.len() => usual,
            _ => compress(&joined, HIGH_LEVEL)?,
        },
    };
    Ok(Some(bytes.into()))
}

fn compress(bundle: &Pieces, level: i32) -> Result<Vec<u8>, Refusal> {
    let mut hash = Md5::new();
    bundle.iter().for_each(|piece| hash.update(piece));
    let encode = || -> io::Result<_> {
        let mut encoder = zstd::Encoder::new(Vec::new(), level)?;
        encoder.set_pledged_src_size(Some(bundle.size()))?;
        // The code for one GPU is much like that for the next.
        encoder.long_distance_matching(true)?;
        encoder.window_log(WINDOW_LOG)?;
        bundle.iter().try_for_each(|piece| encoder.write_all(piece))?;
        encoder.finish()
    };
    let data = encode().map_err(|error| Refusal::unsupported(format!("with zstd: {error}")))?;
    Ok([header(data.len() as u64, bundle.size(), &hash.finalize()), data].concat())
}

/// comgr finds unpacked code in its cache by the hash, so that must be the new bundle's.
fn header(data_size: u64, inflated_size: u64, md5: &[u8]) -> Vec<u8> {
    let fits = (data_size + 24).max(inflated_size) <= u32::MAX.into();
    let (version, width) = if fits { (2_u16, 4) } else { (3, 8) };
    let total_size = data_size + 16 + 2 * width as u64;
    let [total, inflated] = [total_size, inflated_size].map(u64::to_le_bytes);
    let (version, method) = (version.to_le_bytes(), ZSTD.to_le_bytes());
    [compressed::MAGIC, &version, &method, &total[..width], &inflated[..width], &md5[..8]].concat()
}

#[cfg(test)]
mod tests {
    use super::header;

    #[test]
    fn version_3_is_only_for_sizes_past_4_gib() {
        let small = b"CCOB\x02\0\x01\0\x20\0\0\0\xff\xff\xff\xff12345678";
        assert_eq!(header(8, 0xffff_ffff, b"123456789"), small);
        let large = b"CCOB\x03\0\x01\0\x28\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\x0012345678";
        assert_eq!(header(8, 1 << 32, b"123456789"), large);
    }
}
