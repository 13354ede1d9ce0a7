//! The temporary folder of one link, and the removal of those that killed links left behind.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::{Builder, TempDir};

use crate::error::{Error, Result};

const PREFIX: &str = "gfxlink-bitcode-";
const RANDOM_LETTERS: usize = 6;
/// A lock may not be seen from another machine that shares the folder, so age must agree.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Scratch {
    folder: TempDir,
    /// Shows that the link is alive. The system releases it however the process ends.
    _lock: Option<File>,
    jobs: AtomicUsize,
}

impl Scratch {
    pub(crate) fn new_in(parent: &Path) -> Result<Self> {
        let absolute = std::path::absolute(parent).map_err(Error::io("write in", parent))?;
        let folder = Builder::new().prefix(PREFIX).rand_bytes(RANDOM_LETTERS).tempdir_in(absolute);
        let folder = folder.map_err(Error::io("write in", parent))?;
        Ok(Self { _lock: lock(folder.path()), folder, jobs: AtomicUsize::new(0) })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// An empty folder for one job.
    pub(crate) fn folder(&self) -> Result<TempDir> {
        let number = self.jobs.fetch_add(1, Ordering::Relaxed);
        if number == 0 {
            self.path().parent().into_iter().for_each(sweep);
        }
        let folder =
            Builder::new().prefix(&number.to_string()).rand_bytes(0).tempdir_in(self.path());
        folder.map_err(Error::io("write in", self.path()))
    }
}

fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| file.try_lock().is_ok())
}

/// No failure here concerns the link.
fn sweep(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let random = name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes());
        random.is_some_and(|random| random.len() == RANDOM_LETTERS)
    };
    let is_old = |facts: fs::Metadata| {
        let age = facts.modified().ok().and_then(|time| time.elapsed().ok());
        facts.is_dir()
            && facts.uid() == rustix::process::geteuid().as_raw()
            && age > Some(ABANDONED_AFTER)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_ours) {
        if entry.metadata().is_ok_and(is_old) && lock(&entry.path()).is_some() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_old_folders_of_dead_links_are_swept() {
        let parent = tempfile::tempdir().unwrap();
        let running = Scratch::new_in(parent.path()).unwrap();
        let names = ["gfxlink-bitcode-killed", "gfxlink-bitcode-of-mine", "gfxlink-bitcode-recent"];
        let [killed, foreign, recent] = names.map(|name| parent.path().join(name));
        [&killed, &foreign, &recent]
            .iter()
            .for_each(|it| fs::create_dir_all(it.join("0")).unwrap());
        for folder in [&killed, &foreign, running.path()] {
            let then = SystemTime::now() - 2 * ABANDONED_AFTER;
            File::open(folder).unwrap().set_modified(then).unwrap();
        }
        Scratch::new_in(parent.path()).unwrap().folder().unwrap();
        let left = [&killed, &foreign, &recent, running.path()].map(Path::exists);
        assert_eq!(left, [false, true, true, true]);
    }
}
