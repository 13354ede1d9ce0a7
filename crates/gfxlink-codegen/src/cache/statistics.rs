//! The cache's books: how well it has served, and about how large it is.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::ops::AddAssign;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How well a cache has served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// The units that links found, here or in a remote cache.
    pub hits: u64,
    /// The units that they had to compile.
    pub misses: u64,
    /// How long the units that were found had taken to compile.
    pub saved: Duration,
}

impl AddAssign for CacheStatistics {
    fn add_assign(&mut self, other: Self) {
        self.hits = self.hits.saturating_add(other.hits);
        self.misses = self.misses.saturating_add(other.misses);
        self.saved = self.saved.saturating_add(other.saved);
    }
}

/// Books that cannot be read start again from nothing.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) statistics: CacheStatistics,
    /// The size at the last listing, and all that was added since.
    pub(super) bytes: Option<u64>,
}

impl Ledger {
    pub(super) fn path(folder: &Path) -> PathBuf {
        folder.join("statistics")
    }

    pub(super) fn read(folder: &Path) -> Self {
        postcard::from_bytes(&fs::read(Self::path(folder)).unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn update(
        folder: &Path,
        change: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(Self::path(folder))?;
        // Where a file system has no locks, a count may be lost, which does no harm.
        let _ = file.lock();
        let mut old = Vec::new();
        file.read_to_end(&mut old)?;
        let mut ledger = postcard::from_bytes(&old).unwrap_or_default();
        change(&mut ledger)?;
        file.write_all_at(&postcard::to_allocvec(&ledger).map_err(io::Error::other)?, 0)
    }
}
