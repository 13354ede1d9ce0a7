//! What the steps of one link share: the toolchain, the caches, the job pool and a scratch folder.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use crate::cache::Store;
use crate::error::{Error, Result};
use crate::events::Observer;
use crate::key::Key;
use crate::options::Options;
use crate::toolchain::{Children, Finished, Pool, Scratch, Toolchain, tune_allocator};

pub(crate) struct Session<'a> {
    pub(crate) options: &'a Options,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) toolchain: Toolchain,
    pub(crate) store: Store<'a>,
    pub(crate) pool: Pool,
    /// A link that the cache serves needs none.
    scratch: Mutex<Option<Scratch>>,
}

impl<'a> Session<'a> {
    /// `version` is that of the newest LLVM that wrote any of the bitcode.
    pub(crate) fn start(
        options: &'a Options,
        observer: &'a dyn Observer,
        version: Option<u32>,
    ) -> Result<Self> {
        let mut session = Self::without_toolchain(options, observer);
        session.toolchain = Toolchain::find(options, &session.store, version)?;
        Ok(session)
    }

    pub(crate) fn without_toolchain(options: &'a Options, observer: &'a dyn Observer) -> Self {
        let (store, pool) =
            (Store::new(options, observer), Pool::new(options.jobs, options.jobserver.clone()));
        Self {
            options,
            observer,
            toolchain: Toolchain::default(),
            store,
            pool,
            scratch: Mutex::default(),
        }
    }

    /// The start of the key of anything that the toolchain has a hand in.
    pub(crate) fn key(&self, purpose: &str) -> Key {
        Key::new(purpose).and(self.toolchain.identity)
    }

    /// An empty folder for one job.
    pub(crate) fn folder(&self) -> Result<TempDir> {
        match (&mut *self.scratch.lock().map_err(|_| Error::Interrupted)?, &self.options.work_dir) {
            (Some(scratch), _) => scratch.folder(),
            (none, None) => none.insert(Scratch::new_in(&std::env::temp_dir())?).folder(),
            (none, Some(parent)) => {
                std::fs::create_dir_all(parent).map_err(Error::io("make", parent))?;
                none.insert(Scratch::new_in(parent)?).folder()
            }
        }
    }

    /// Runs short jobs on this machine's cores.
    pub(crate) fn run_here<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        work: impl Fn(&J, &Children) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        const MEMORY: u64 = 256 << 20;
        self.pool.run(jobs, || self.pool.cores(), |_| MEMORY, &|| self.observer.interrupted(), work)
    }

    /// Has clang write each file of IR beside itself, as text or as bitcode, whichever `action`
    /// says. Returns what clang said of each; messages call the files by their `names`.
    pub(crate) fn convert(
        &self,
        triple: &str,
        action: &str,
        paths: &[impl AsRef<Path>],
        names: &[&str],
        children: &Children,
    ) -> Result<Vec<String>> {
        let run = |paths: &[_]| -> Result<Finished> {
            // The driver would start a process for each file.
            let mut command = Command::new(&self.toolchain.clang);
            command.args([
                "-cc1",
                "-triple",
                triple,
                action,
                "-disable-llvm-passes",
                "-disable-llvm-verifier",
            ]);
            command
                .args(["-Wno-override-module", "-x", "ir"])
                .args(paths.iter().map(AsRef::<Path>::as_ref));
            tune_allocator(&mut command);
            children.run(command)
        };
        if paths.len() > 1
            && run(paths).is_ok_and(|done| done.status.success() && done.output.is_empty())
        {
            return Ok(vec![String::new(); paths.len()]);
        }
        // Alone, each file shows whose fault it is.
        let alone = |(path, name): (&_, &&str)| {
            let mut done = run(std::slice::from_ref(path))?;
            if done.status.code().is_none() {
                done = run(std::slice::from_ref(path))?;
            }
            done.output =
                done.output.replace(&*AsRef::<Path>::as_ref(path).to_string_lossy(), name);
            if done.status.success() { Ok(done.output) } else { Err(Error::compiler(name, done)) }
        };
        paths.iter().zip(names).map(alone).collect()
    }
}
