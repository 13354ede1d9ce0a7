//! Results that outlast a link: in a local folder, and perhaps on a server that machines share.

mod local;
mod remote;
mod statistics;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::events::{Event, Observer};
use crate::key::Key;
use crate::options::Options;
pub use local::{Cache, CacheUsage};
use remote::Connection;
pub use remote::{RemoteCache, RemoteCacheError};
pub use statistics::CacheStatistics;

/// The checksum that follows an entry's contents. It covers the key, so no entry passes for another.
fn seal(key: Key, contents: &[u8]) -> [u8; 32] {
    key.with(contents).bytes()
}

fn unseal(key: Key, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
    let (contents, checksum) = sealed.split_last_chunk()?;
    let length = (seal(key, contents) == *checksum).then_some(contents.len())?;
    sealed.truncate(length);
    Some(sealed)
}

/// One link's use of the caches. No failure of theirs fails the link; each warns once.
pub(crate) struct Store<'a> {
    local: Option<&'a Cache>,
    /// Absent once it has failed.
    remote: Mutex<Option<Connection>>,
    observer: &'a dyn Observer,
    added: AtomicU64,
    has_failed: AtomicBool,
    statistics: Mutex<CacheStatistics>,
}

impl<'a> Store<'a> {
    pub(crate) fn new(options: &'a Options, observer: &'a dyn Observer) -> Self {
        let remote = Mutex::new(options.remote_cache.as_ref().map(Connection::new));
        let (added, has_failed, statistics) = Default::default();
        Self { local: options.cache.as_ref(), remote, observer, added, has_failed, statistics }
    }

    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        self.local?.get(key)
    }

    pub(crate) fn put(&self, key: Key, contents: &[u8]) {
        match self.local.map_or(Ok(0), |cache| cache.put(key, contents)) {
            Ok(bytes) => _ = self.added.fetch_add(bytes, Relaxed),
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&self, error: &std::io::Error) {
        if !self.has_failed.swap(true, Relaxed) {
            self.observer.event(Event::CacheFailed(error));
        }
    }

    fn ask<T>(&self, request: impl FnOnce(&mut Connection) -> std::io::Result<T>) -> Option<T> {
        let mut remote = self.remote.lock().ok()?;
        let connection = remote.as_mut()?;
        let cache = connection.cache.clone();
        let failed = |error: &_| self.observer.event(Event::RemoteCacheFailed(&cache, error));
        request(connection).inspect_err(failed).inspect_err(|_| *remote = None).ok()
    }

    /// What the server has of these. It goes into the local cache too.
    pub(crate) fn fetch(&self, keys: &[Key]) -> Vec<Option<Vec<u8>>> {
        let mut found = self.ask(|connection| connection.get(keys)).unwrap_or_default().into_iter();
        let check = |&key| unseal(key, found.next()??).inspect(|contents| self.put(key, contents));
        keys.iter().map(check).collect()
    }

    /// Gives these entries to the server.
    pub(crate) fn share(&self, entries: impl Iterator<Item = (Key, Vec<u8>)>) {
        let sealed =
            entries.map(|(key, contents)| (key, [&contents[..], &seal(key, &contents)].concat()));
        self.ask(|connection| connection.set(sealed));
    }

    /// Counts a unit that was found and had taken this long to compile, or else one that was not.
    pub(crate) fn count(&self, saved: Option<Duration>) {
        let (hits, saved) = (saved.is_some().into(), saved.unwrap_or_default());
        if let Ok(mut statistics) = self.statistics.lock() {
            *statistics += CacheStatistics { hits, misses: 1 - hits, saved };
        }
    }
}

impl Drop for Store<'_> {
    fn drop(&mut self) {
        let (Some(cache), Ok(&mut link)) = (self.local, self.statistics.get_mut()) else { return };
        let added = self.added.load(Relaxed);
        // A cache that may only be read is no fault, while nothing is added to it.
        if let (Err(error), 1..) = (cache.settle(link, added), added) {
            self.fail(&error);
        }
    }
}
