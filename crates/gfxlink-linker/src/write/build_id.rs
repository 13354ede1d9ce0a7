//! The build ID.

use gfxlink_abi::note::Note;

use crate::options::BuildId;

const TYPE_GNU_BUILD_ID: u32 = 3;

/// Its note. Until the output's hash is known, zeros stand in for it.
pub(super) fn note(id: &BuildId, hash: Option<&blake3::Hasher>) -> Vec<u8> {
    let mut data = match id {
        BuildId::Hash(size) => vec![0; usize::from(*size)],
        BuildId::Given(bytes) => bytes.clone(),
    };
    hash.iter().for_each(|hash| hash.finalize_xof().fill(&mut data));
    let mut out = Vec::new();
    Note { owner: b"GNU", kind: TYPE_GNU_BUILD_ID, data: &data }.write(&mut out);
    out
}
