//! Decompression within limits. No size in a file is believed before the bytes have arrived.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::{DeflateDecoder, ZlibDecoder};

use super::ContainerError;

/// How far a whole file may inflate, beyond the limit for one part. Real ones stay under 100.
const MAX_RATIO: u64 = 1000;
/// Enough to recognise any format, and to tell text.
const START_BYTES: u64 = 512;
/// The bundler compresses with a window as large as the bundle.
const ZSTD_WINDOW_LOG: u32 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Deflate,
    Zlib,
    Zstd,
}

/// Compressed bytes, and the size that they claim to inflate to.
pub(crate) struct Packed<'a> {
    pub(crate) data: &'a [u8],
    pub(crate) method: Method,
    pub(crate) size: u64,
    pub(crate) crc32: Option<u32>,
}

/// Leaves `data` at the end of the stream. A zstd stream runs on while there are frames, unless
/// `one_frame` is set.
fn decoder<'d>(
    data: &'d mut &[u8],
    method: Method,
    one_frame: bool,
) -> io::Result<Box<dyn Read + 'd>> {
    Ok(match method {
        Method::Deflate => Box::new(DeflateDecoder::new(data)),
        Method::Zlib => Box::new(ZlibDecoder::new(data)),
        Method::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(data)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(if one_frame { decoder.single_frame() } else { decoder })
        }
    })
}

fn damaged(cause: impl std::fmt::Display) -> ContainerError {
    ContainerError::damaged("compressed data", cause)
}

impl Packed<'_> {
    /// The first inflated bytes.
    pub(crate) fn start(&self) -> io::Result<Vec<u8>> {
        self.read(START_BYTES)
    }

    fn read(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        decoder(&mut { self.data }, self.method, false)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Keeps count of what one file has inflated to.
pub(crate) struct Inflater {
    part_limit: u64,
    file_limit: u64,
    used: AtomicU64,
}

impl Inflater {
    pub(crate) fn new(part_limit: u64, file_size: usize) -> Self {
        let file_limit = part_limit.saturating_add(MAX_RATIO.saturating_mul(file_size as u64));
        Self { part_limit, file_limit, used: AtomicU64::new(0) }
    }

    fn reserve(&self, size: u64, enclosing: u64) -> Result<(), ContainerError> {
        let (needed, limit) = (size.saturating_add(enclosing), self.part_limit);
        if needed > limit {
            return Err(ContainerError::PartTooLarge { needed, limit });
        }
        let add = |used: u64| used.checked_add(size).filter(|&sum| sum <= self.file_limit);
        match self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(_) => Ok(()),
            Err(_) => Err(ContainerError::FileTooLarge(self.file_limit)),
        }
    }

    /// Inflates a part that lies within `enclosing` bytes of inflated data.
    pub(crate) fn inflate(
        &self,
        packed: &Packed,
        enclosing: u64,
    ) -> Result<Vec<u8>, ContainerError> {
        self.reserve(packed.size, enclosing)?;
        let bytes =
            packed.read(packed.size.saturating_add(1)).map_err(|error| match error.kind() {
                io::ErrorKind::OutOfMemory => ContainerError::NoMemory(packed.size),
                _ => damaged(error),
            })?;
        if bytes.len() as u64 != packed.size {
            return Err(damaged(format_args!("it does not inflate to {} bytes", packed.size)));
        }
        if packed.crc32.is_some_and(|stated| stated != crc32(&bytes)) {
            return Err(damaged("its checksum is wrong"));
        }
        Ok(bytes)
    }

    /// How many of the compressed bytes belong to the first stream.
    pub(crate) fn stream_length(&self, packed: &Packed) -> Result<usize, ContainerError> {
        self.reserve(packed.size, 0)?;
        let mut rest = packed.data;
        let stream = decoder(&mut rest, packed.method, true).map_err(damaged)?;
        io::copy(&mut { stream }.take(packed.size + 1), &mut io::sink()).map_err(damaged)?;
        Ok(packed.data.len() - rest.len())
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
