//! A folder of results, each named by a hash of all that it depends on.
//!
//! An entry is written aside and renamed into place, and ends with a checksum of its key and
//! contents. So links need no lock, and neither a kill nor a bad disk can yield a wrong result.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gfxlink_abi::sort::Sort;

use super::statistics::{CacheStatistics, Ledger};
use super::{seal, unseal};
use crate::key::Key;

/// The folder of this layout's entries.
const LAYOUT: &str = "v1";
const UNFINISHED: &str = "unfinished-";
/// No link takes this long to write one entry, so the writer was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Tells backup programs to skip the folder.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# Written by gfxlink.\n";

/// A cache of compiled units, which any number of links may use at once.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The number of entries.
    pub entries: u64,
    /// The disk space that they take.
    pub bytes: u64,
}

struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    finished: bool,
}

impl Cache {
    /// The size limit that suits most machines: 2 GiB.
    pub const DEFAULT_LIMIT: u64 = 2 << 30;

    /// The cache in `folder`, which is made when first written to. After a link it holds at most
    /// `limit` bytes; the entries unused for longest go first.
    pub fn new(folder: impl Into<PathBuf>, limit: u64) -> Self {
        Self { folder: folder.into(), limit }
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its size limit in bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// How much it holds.
    ///
    /// # Errors
    /// If the folder exists and cannot be read.
    pub fn usage(&self) -> io::Result<CacheUsage> {
        Ok(usage_of(&self.stored()?))
    }

    /// How well it has served since it was last cleared.
    pub fn statistics(&self) -> CacheStatistics {
        Ledger::read(&self.folder.join(LAYOUT)).statistics
    }

    /// Removes every entry, the statistics and no other file, and says how much that was.
    ///
    /// # Errors
    /// If the folder cannot be read or an entry cannot be removed.
    pub fn clear(&self) -> io::Result<CacheUsage> {
        let stored = self.stored()?;
        stored.iter().try_for_each(|entry| remove(&entry.path))?;
        remove(&Ledger::path(&self.folder.join(LAYOUT)))?;
        Ok(usage_of(&stored))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(LAYOUT).join(key.to_string())
    }

    /// The entry's contents, unless it is absent or damaged.
    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut sealed = Vec::new();
        file.read_to_end(&mut sealed).ok()?;
        // A cache that cannot be written still serves.
        let _ = file.set_modified(SystemTime::now());
        unseal(key, sealed)
    }

    /// Returns the disk space that the entry takes.
    pub(crate) fn put(&self, key: Key, contents: &[u8]) -> io::Result<u64> {
        let entries = self.folder.join(LAYOUT);
        if !entries.is_dir() {
            fs::create_dir_all(&entries)?;
            fs::write(entries.join("CACHEDIR.TAG"), TAG)?;
        }
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(&entries)?;
        file.write_all(contents)?;
        file.write_all(&seal(key, contents))?;
        let bytes = disk_space(&file.as_file().metadata()?);
        match file.persist(self.path(key)) {
            // Someone cleared the cache meanwhile.
            Err(failed) if failed.error.kind() == io::ErrorKind::NotFound => Ok(0),
            result => result.map(|_| bytes).map_err(io::Error::from),
        }
    }

    /// Books a link that added `bytes`, and brings the cache within its limit. Listing a large cache
    /// takes longer than a link, so that is done only when the books say that it may be full.
    pub(crate) fn settle(&self, link: CacheStatistics, bytes: u64) -> io::Result<()> {
        Ledger::update(&self.folder.join(LAYOUT), |ledger| {
            ledger.statistics += link;
            ledger.bytes = match ledger.bytes.map(|known| known + bytes) {
                Some(total) if total <= self.limit || bytes == 0 => Some(total),
                _ => Some(self.trim()?),
            };
            Ok(())
        })
    }

    /// Returns what is left. If it removes anything, it makes room for some more links.
    fn trim(&self) -> io::Result<u64> {
        let mut stored = self.stored()?;
        stored.order_by(|entry| entry.used);
        let mut total = usage_of(&stored).bytes;
        let goal = if total > self.limit { self.limit - self.limit / 10 } else { total };
        for entry in stored {
            let abandoned = entry.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
            if if entry.finished { total > goal } else { abandoned } {
                remove(&entry.path)?;
                total -= entry.bytes;
            }
        }
        Ok(total)
    }

    fn stored(&self) -> io::Result<Vec<Stored>> {
        let files = match fs::read_dir(self.folder.join(LAYOUT)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let describe = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let finished = blake3::Hash::from_hex(&name).is_ok();
            // Another link may have removed the file since it was listed.
            let facts = file.metadata().ok().filter(fs::Metadata::is_file)?;
            let (bytes, used) = (disk_space(&facts), facts.modified().ok()?);
            let ours = finished || name.starts_with(UNFINISHED);
            ours.then(|| Stored { path: file.path(), bytes, used, finished })
        };
        files.filter_map(|file| file.map(describe).transpose()).collect()
    }
}

/// Some file systems count a new file's blocks only later.
fn disk_space(facts: &fs::Metadata) -> u64 {
    (facts.blocks() * 512).max(facts.len())
}

fn usage_of(stored: &[Stored]) -> CacheUsage {
    let entries = stored.iter().filter(|entry| entry.finished).count() as u64;
    CacheUsage { entries, bytes: stored.iter().map(|entry| entry.bytes).sum() }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        Key::new("test").with(name)
    }

    fn age(path: &Path, seconds: u64) {
        let then = SystemTime::now() - Duration::from_secs(seconds);
        File::open(path).unwrap().set_modified(then).unwrap();
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 1000);
        cache.put(key("a"), b"contents").unwrap();
        assert_eq!(cache.get(key("a")).unwrap(), b"contents");
        let good = fs::read(cache.path(key("a"))).unwrap();
        fs::write(cache.path(key("b")), &good).unwrap();
        assert_eq!(cache.get(key("b")), None);
        for bad in gfxlink_testkit::mutations(&good, 1).take(200).filter(|bad| *bad != good) {
            fs::write(cache.path(key("a")), bad).unwrap();
            assert_eq!(cache.get(key("a")), None);
        }
    }

    #[test]
    fn trimming_removes_what_was_unused_for_longest() {
        let folder = tempfile::tempdir().unwrap();
        let each = Cache::new(folder.path(), 0).put(key("a"), &[0; 68]).unwrap();
        let cache = Cache::new(folder.path(), each * 5 / 2);
        for (name, seconds) in [("a", 300), ("b", 200), ("c", 100)] {
            cache.put(key(name), &[0; 68]).unwrap();
            age(&cache.path(key(name)), seconds);
        }
        cache.get(key("a")).unwrap();
        cache.settle(CacheStatistics::default(), each).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| cache.get(key(name)).is_some()), [true, false, true]);
        assert_eq!(cache.usage().unwrap(), CacheUsage { entries: 2, bytes: 2 * each });
    }

    #[test]
    fn only_its_own_files_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 0);
        cache.put(key("a"), b"").unwrap();
        let files = ["notes.txt", "unfinished-old", "unfinished-new"];
        let files = files.map(|name| folder.path().join(LAYOUT).join(name));
        files.iter().for_each(|path| fs::write(path, "x").unwrap());
        files[..2].iter().for_each(|path| age(path, 10_000));
        cache.trim().unwrap();
        assert_eq!(files.each_ref().map(|path| path.exists()), [true, false, true]);
        cache.clear().unwrap();
        assert_eq!(files.map(|path| path.exists()), [true, false, false]);
    }
}
