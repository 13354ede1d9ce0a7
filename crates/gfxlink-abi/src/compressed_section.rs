//! Sections with `SHF_COMPRESSED`, as `-gz` makes of debug information. Needs the feature `inflate`.

use std::io::{self, Read, Write};

use object::elf::{self, CompressionHeader64};
use object::{LittleEndian as LE, U32, U64, pod};

/// What a section of this size may inflate to. zlib cannot exceed the ratio.
fn limit(compressed: usize) -> u64 {
    (compressed as u64).saturating_mul(1100).clamp(16 << 20, 4 << 30)
}

/// A section as it was before compression.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inflated {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// Its alignment, unchecked.
    pub align: u64,
}

/// Inflates a section's contents, which start with their compression header.
///
/// # Errors
/// If they are damaged, are neither zlib nor zstd, or claim a size that no real section has.
pub fn inflate(section: &[u8]) -> io::Result<Inflated> {
    let refuse = |cause: String| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
    let Ok((header, stream)) = pod::from_bytes::<CompressionHeader64<LE>>(section) else {
        return refuse("its compression header is truncated".into());
    };
    let (size, limit) = (header.ch_size.get(LE), limit(section.len()));
    if size > limit {
        return refuse(format!("it inflates to {size} bytes, above the limit of {limit}"));
    }
    // The vector grows with the real output, so a false size allocates nothing.
    let mut bytes = Vec::new();
    let result = match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => {
            flate2::bufread::ZlibDecoder::new(stream).take(size + 1).read_to_end(&mut bytes)
        }
        elf::ELFCOMPRESS_ZSTD => zstd::Decoder::with_buffer(stream)
            .and_then(|decoder| decoder.take(size + 1).read_to_end(&mut bytes)),
        _ => return refuse("it is compressed with neither zlib nor zstd".into()),
    };
    match result {
        Ok(read) if read as u64 == size => {
            Ok(Inflated { bytes, align: header.ch_addralign.get(LE) })
        }
        Ok(_) => refuse(format!("it does not inflate to the {size} bytes that it claims")),
        Err(error) => refuse(format!("it cannot be inflated: {error}")),
    }
}

/// A way to compress a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// zlib, which every debugger reads.
    Zlib,
    /// zstd, which is smaller and quicker.
    Zstd,
}

/// Takes a section's contents, and gives them compressed behind their header.
pub struct Compressor(Stream);

enum Stream {
    Zlib(flate2::write::ZlibEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Compressor {
    /// For a section of this size and alignment.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn new(method: Compression, size: u64, align: u64) -> io::Result<Self> {
        let header = |kind| {
            let header = CompressionHeader64 {
                ch_type: U32::new(LE, kind),
                ch_reserved: U32::new(LE, 0),
                ch_size: U64::new(LE, size),
                ch_addralign: U64::new(LE, align),
            };
            pod::bytes_of(&header).to_vec()
        };
        Ok(Self(match method {
            Compression::Zlib => {
                // This library's level 1 has fixed codes, and is a third larger.
                let level = flate2::Compression::new(2);
                Stream::Zlib(flate2::write::ZlibEncoder::new(header(elf::ELFCOMPRESS_ZLIB), level))
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(header(elf::ELFCOMPRESS_ZSTD), 0)?;
                encoder.set_pledged_src_size(Some(size))?;
                Stream::Zstd(encoder)
            }
        }))
    }

    /// The section as a file holds it.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self.0 {
            Stream::Zlib(encoder) => encoder.finish(),
            Stream::Zstd(encoder) => encoder.finish(),
        }
    }
}

impl Write for Compressor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Stream::Zlib(encoder) => encoder.write(bytes),
            Stream::Zstd(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::inflate;

    /// RFC 1950 around one stored block of "abc", and RFC 8878 around one raw block of it.
    const ZLIB: &[u8] = b"\x78\x01\x01\x03\x00\xfc\xffabc\x02\x4d\x01\x27";
    const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd\x20\x03\x19\x00\x00abc";

    fn section(kind: u64, size: u64, stream: &[u8]) -> Vec<u8> {
        [&kind.to_le_bytes(), &size.to_le_bytes(), &8u64.to_le_bytes(), stream].concat()
    }

    #[test]
    fn both_methods_inflate_to_the_stated_size_or_not_at_all() {
        for (kind, stream) in [(1, ZLIB), (2, ZSTD)] {
            let inflated = inflate(&section(kind, 3, stream)).unwrap();
            assert_eq!((&*inflated.bytes, inflated.align), (&b"abc"[..], 8));
            let error = |size| inflate(&section(kind, size, stream)).unwrap_err().to_string();
            assert!(error(2).contains("does not inflate to the 2 bytes"));
            assert!(error(16 << 20).contains("does not inflate"));
            assert!(error((16 << 20) + 1).contains("above the limit of 16777216"));
        }
        assert!(inflate(&section(3, 3, ZLIB)).is_err());
        assert!(inflate(&[1; 23]).is_err());
    }
}
