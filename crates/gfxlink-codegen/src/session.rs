//! What the steps of one link share: the compiler, the cache, the job pool and a scratch folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

use crate::cache::Key;
use crate::compiler::{Compiler, find_clang};
use crate::error::{Error, Result};
use crate::events::{Event, Observer};
use crate::jobs::Pool;
use crate::options::Options;
use crate::process::{self, Finished, Stop};
use crate::scratch::Scratch;

/// Every run of the driver starts with these, so that nothing about the installation has a say.
pub(crate) const DRIVER_FLAGS: [&str; 5] = [
    "--no-default-config",
    "--target=amdgcn-amd-amdhsa",
    "-nogpulib",
    "-fno-crash-diagnostics",
    "-fno-color-diagnostics",
];

pub(crate) struct Session<'a> {
    pub(crate) options: &'a Options,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) compiler: Compiler,
    pool: Pool,
    scratch: Scratch,
    stored: AtomicBool,
    cache_failed: AtomicBool,
}

impl<'a> Session<'a> {
    pub(crate) fn start(options: &'a Options, observer: &'a dyn Observer) -> Result<Self> {
        let clang = find_clang(options.clang.as_deref())?;
        Ok(Self {
            scratch: Scratch::new_in(&std::env::temp_dir())?,
            compiler: Compiler::examine(clang, options.cache.as_ref(), &|| observer.interrupted())?,
            pool: Pool::new(options.jobs, options.makeflags.as_deref()),
            options,
            observer,
            stored: AtomicBool::new(false),
            cache_failed: AtomicBool::new(false),
        })
    }

    /// The start of the key of anything that the compiler has a hand in.
    pub(crate) fn key(&self, purpose: &str) -> Key {
        Key::new(purpose).with(self.compiler.identity())
    }

    pub(crate) fn recall(&self, key: Key) -> Option<Vec<u8>> {
        self.options.cache.as_ref()?.get(key)
    }

    pub(crate) fn remember(&self, key: Key, contents: &[u8]) {
        let Some(cache) = &self.options.cache else { return };
        self.stored.store(true, Ordering::Relaxed);
        self.report_once(cache.put(key, contents));
    }

    fn report_once(&self, result: std::io::Result<()>) {
        if let Err(error) = result
            && !self.cache_failed.swap(true, Ordering::Relaxed)
        {
            self.observer.event(Event::CacheFailed(&error));
        }
    }

    /// A file that lasts as long as the session.
    pub(crate) fn shared_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// An empty folder for one job.
    pub(crate) fn folder(&self) -> Result<TempDir> {
        self.scratch.folder()
    }

    pub(crate) fn width(&self) -> usize {
        self.pool.width()
    }

    pub(crate) fn run_jobs<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        work: impl Fn(&J, Stop) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.pool.run(jobs, &|| self.observer.interrupted(), work)
    }

    pub(crate) fn clang(&self) -> Command {
        Command::new(&self.compiler.path)
    }

    /// Runs clang, or a launcher for it. Whatever temporary files they make go with the session.
    pub(crate) fn run(&self, mut command: Command, stop: Stop) -> Result<Finished> {
        // It would change the code behind the cache's back, and has no say in LTO either.
        command.env_remove("CCC_OVERRIDE_OPTIONS");
        let is_clang = command.get_program() == self.compiler.path && !self.compiler.is_wrapper;
        if is_clang {
            command.env("TMPDIR", self.scratch.path());
        }
        process::run(command, !is_clang, stop)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(cache) = &self.options.cache
            && self.stored.load(Ordering::Relaxed)
        {
            self.report_once(cache.trim());
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io("read", path))
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(Error::io("write", path))
}

/// What the compiler printed, with `file` where it named the temporary `path`; or its failure.
pub(crate) fn diagnostics(done: Finished, path: &Path, file: &str) -> Result<String> {
    let diagnostics = done.output.trim_end().replace(&*path.to_string_lossy(), file);
    if done.status.success() {
        return Ok(diagnostics);
    }
    Err(Error::Compiler { file: file.into(), status: done.status.to_string(), diagnostics })
}
