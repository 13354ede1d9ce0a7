//! Sizes with units, as budgets and flags take them.

use serde::de::{self, Deserialize, Deserializer};

/// Why text is no size.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no size, such as 4096, 48KiB or 1.5M")]
pub struct SizeError(String);

/// The bytes that `4096`, `48KiB` or `1.5M` stand for. Nobody counts a GPU's memory in thousands,
/// so `4K` and `4KB` are 4096 too.
///
/// # Errors
/// If it is no such number, or does not fit in `T`.
pub fn parse<T: TryFrom<u64>>(text: &str) -> Result<T, SizeError> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text.trim()).ok();
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(|| SizeError(text.into()))
}

/// A number, or text for [`parse`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes(pub(crate) u64);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged, expecting = "expected a size, such as 4096 or \"48KiB\"")]
        enum Written {
            Number(u64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(bytes) => Ok(Self(bytes)),
            Written::Text(text) => parse(&text).map(Self).map_err(de::Error::custom),
        }
    }
}
