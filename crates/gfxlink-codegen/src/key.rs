//! Hashes that stand for contents.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Part of every key. Raise it when the same key would give other contents.
const REVISION: &str = concat!("gfxlink ", env!("CARGO_PKG_VERSION"), " revision 16");

/// A hash of a sequence of parts.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Key([u64; 4]);

impl Key {
    pub(crate) fn new(purpose: &str) -> Self {
        Self::of(REVISION).with(purpose)
    }

    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    pub(crate) fn with(self, part: impl AsRef<[u8]>) -> Self {
        blake3::keyed_hash(&self.bytes(), part.as_ref()).into()
    }

    pub(crate) fn and(self, other: Self) -> Self {
        self.with(other.bytes())
    }

    pub(crate) fn bytes(self) -> [u8; 32] {
        std::array::from_fn(|at| self.0[at / 8].to_le_bytes()[at % 8])
    }

    /// Enough of it to tell names apart, or to rank them.
    pub(crate) fn short(self) -> u64 {
        self.0[0]
    }
}

impl From<blake3::Hash> for Key {
    fn from(hash: blake3::Hash) -> Self {
        let (words, _) = hash.as_bytes().as_chunks();
        Self(std::array::from_fn(|at| u64::from_le_bytes(words[at])))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from_bytes(self.bytes()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::new("test").with("ab").with("c"), Key::new("test").with("a").with("bc"));
    }
}
