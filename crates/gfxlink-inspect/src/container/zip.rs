//! Zip files, such as Python wheels.

use rawzip::{CompressionMethod, ZipArchive};

use super::ContainerError;
use super::inflate::{Method, Packed};
use super::part::{Content, Expect, Part};

pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, ContainerError> {
    let damaged = |cause| ContainerError::damaged("zip file", cause);
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut entries = archive.entries();
    let mut parts = Vec::new();
    while let Some(header) = entries.next_entry().map_err(damaged)? {
        let content = match archive.get_entry(header.wayfinder()) {
            Ok(entry) => {
                let (start, end) = entry.compressed_data_range();
                let data = &bytes[start as usize..end as usize];
                let packed = |method| {
                    let (size, crc32) = (header.uncompressed_size_hint(), Some(header.crc32()));
                    Content::Packed(Packed { data, method, size, crc32 }, Expect::Anything)
                };
                match header.compression_method() {
                    CompressionMethod::STORE => Content::Plain(data, Expect::Anything),
                    CompressionMethod::DEFLATE => packed(Method::Deflate),
                    CompressionMethod::ZSTD => packed(Method::Zstd),
                    other => Content::Unreadable(ContainerError::unknown(
                        "zip compression",
                        format_args!("{other:?}"),
                    )),
                }
            }
            Err(cause) => Content::Unreadable(damaged(cause)),
        };
        parts.push(Part::member(header.file_path().as_ref(), content));
    }
    Ok(parts)
}
