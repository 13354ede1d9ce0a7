//! Offload bundles, built without the bundler.

/// A bundle with these IDs and contents.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes =
        [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut offset = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, data) in entries {
        bytes.extend([offset, data.len(), id.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()));
        bytes.extend(id.as_bytes());
        offset += data.len();
    }
    entries.iter().for_each(|(_, data)| bytes.extend_from_slice(data));
    bytes
}
