//! `gfxlink prune`.

mod bundles;
mod hosts;
mod wheels;

use crate::device::{code, id};

const PAGE: usize = 4096;

fn number(bytes: &[u8], at: usize) -> usize {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize
}

/// The id, offset and bytes of each entry of a plain bundle.
fn entries(bundle: &[u8]) -> Vec<(String, usize, &[u8])> {
    assert!(bundle.starts_with(b"__CLANG_OFFLOAD_BUNDLE__"));
    let mut at = 32;
    let entry = |_| {
        let [offset, size, length] = [0, 8, 16].map(|field| number(bundle, at + field));
        at += 24 + length;
        (
            String::from_utf8(bundle[at - length..at].into()).unwrap(),
            offset,
            &bundle[offset..][..size],
        )
    };
    (0..number(bundle, 24)).map(entry).collect()
}

/// A bundle that is aligned as clang's are. Each code object is followed by `tag`, which tells
/// one bundle from another.
fn aligned(targets: &[&str], tag: &str) -> Vec<u8> {
    let host = ("host-x86_64-unknown-linux-gnu-".to_owned(), Vec::new());
    let entries = targets.iter().map(|it| (id(it), [code(it), tag.into()].concat()));
    let mut table =
        [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(targets.len() as u64 + 1).to_le_bytes()].concat();
    let mut bundle = vec![0; PAGE];
    for (id, data) in [host].into_iter().chain(entries) {
        bundle.resize(bundle.len().next_multiple_of(PAGE), 0);
        table.extend(
            [bundle.len(), data.len(), id.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()),
        );
        table.extend(id.bytes());
        bundle.extend(data);
    }
    bundle[..table.len()].copy_from_slice(&table);
    bundle
}
