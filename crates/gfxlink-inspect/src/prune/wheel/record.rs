//! A wheel's `RECORD`: the path, hash and size of each of its files.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use csv::{ReaderBuilder, Terminator, WriterBuilder};
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::Change;
use super::zip::Member;
use crate::prune::{Pieces, Refusal};

/// The name of a file in the wheel's own `.dist-info`. Deeper ones belong to vendored packages.
fn in_dist_info(path: &[u8]) -> Option<&[u8]> {
    let (folder, name) = path.split_at(memchr::memchr(b'/', path)?);
    folder.ends_with(b".dist-info").then(|| &name[1..])
}

pub(super) fn is_signature(path: &[u8]) -> bool {
    matches!(in_dist_info(path), Some(b"RECORD.jws" | b"RECORD.p7s"))
}

/// The index of the member that is the record. A zip file that is no wheel has none.
pub(super) fn find(members: &[Member]) -> Result<Option<usize>, Refusal> {
    let is_record = |&at: &usize| in_dist_info(members[at].name) == Some(b"RECORD");
    match (0..members.len()).filter(is_record).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(Refusal::damaged("damaged wheel: it has several .dist-info folders")),
    }
}

pub(super) fn hash(contents: &Pieces) -> String {
    let mut hash = Sha256::new();
    contents.iter().for_each(|piece| hash.update(piece));
    format!("sha256={}", URL_SAFE_NO_PAD.encode(hash.finalize()))
}

/// The record after these changes to these members.
pub(super) fn update(
    text: &[u8],
    members: &[Member],
    changes: &[Change],
) -> Result<Vec<u8>, Refusal> {
    let damaged = |cause: csv::Error| Refusal::damaged(format!("damaged wheel: {cause}"));
    let changes: HashMap<_, _> = members.iter().map(|member| member.name).zip(changes).collect();
    let line_end = if text.ends_with(b"\r\n") { Terminator::CRLF } else { Terminator::Any(b'\n') };
    let mut writer = WriterBuilder::new().flexible(true).terminator(line_end).from_writer(vec![]);
    for row in
        ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text).byte_records()
    {
        let row = row.map_err(damaged)?;
        let path = row.get(0).unwrap_or_default();
        match changes.get(path) {
            None | Some(Change::None) => writer.write_byte_record(&row),
            Some(Change::Removed) => Ok(()),
            Some(Change::Replaced(data, hash)) => {
                writer.write_record([path, hash.as_bytes(), data.size.to_string().as_bytes()])
            }
        }
        .map_err(damaged)?;
    }
    writer.into_inner().map_err(|error| damaged(error.into_error().into()))
}
