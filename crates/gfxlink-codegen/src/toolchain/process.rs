//! Runs child processes that end when we end, however we end.
//!
//! They share a process group with a keeper: a shell that waits on a pipe from us. If the pipe
//! closes without a word, because we were told to stop or were killed, the keeper ends the group.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Error, Result};

const SHELL: &str = "/bin/sh";
/// A launcher gets a moment to call off its job on another machine.
const KEEPER: &str = "trap '' TERM HUP; read -r word || { kill -TERM 0; sleep 0.3; kill -KILL 0; }";

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How a program ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its status.
    pub status: ExitStatus,
    /// What it said.
    pub output: String,
}

/// Runs a program on `input`, and returns its standard output too. It needs no file of any name.
///
/// # Errors
/// If it cannot be run, or [`Error::Interrupted`] once `stop` says so.
pub fn filter(
    mut command: Command,
    input: &[u8],
    stop: &dyn Fn() -> bool,
) -> Result<(Finished, Vec<u8>)> {
    let program = Path::new(command.get_program()).to_owned();
    let failed = |error| cannot_run(&program, error);
    let mut source = memory_file().map_err(failed)?;
    let [result, log] = [memory_file().map_err(failed)?, memory_file().map_err(failed)?];
    source.write_all(input).and_then(|()| source.rewind()).map_err(failed)?;
    command
        .stdin(source)
        .stdout(result.try_clone().map_err(failed)?)
        .stderr(log.try_clone().map_err(failed)?);
    let children = Children::default();
    let mut child = children.spawn(command)?;
    let status = loop {
        if let Some(status) = child.try_wait().map_err(failed)? {
            break status;
        }
        if stop() {
            children.stop();
            return child.wait().map_err(failed).and(Err(Error::Interrupted));
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    Ok((Finished::new(status, log).map_err(failed)?, contents(result).map_err(failed)?))
}

/// Unlike a pipe, a file cannot fill up, or be held open by a server that a launcher starts.
fn memory_file() -> io::Result<File> {
    Ok(memfd_create("gfxlink", MemfdFlags::CLOEXEC)?.into())
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
}

fn cannot_run(program: &Path, error: io::Error) -> Error {
    let is_lost = rustix::io::Errno::from_io_error(&error) == Some(rustix::io::Errno::CHILD);
    let lost =
        || io::Error::other("this process ignores SIGCHLD, so it cannot learn how a program ends");
    Error::io("run", program)(if is_lost { lost() } else { error })
}

impl Finished {
    fn new(status: ExitStatus, log: File) -> io::Result<Self> {
        Ok(Self { status, output: String::from_utf8_lossy(&contents(log)?).into_owned() })
    }
}

#[derive(Default)]
pub(crate) struct Children(Mutex<Group>);

#[derive(Default)]
struct Group {
    keeper: Option<Child>,
    is_stopped: bool,
}

impl Children {
    /// Runs a command to its end. Its standard output counts as something that it says.
    pub(crate) fn run(&self, mut command: Command) -> Result<Finished> {
        let program = Path::new(command.get_program()).to_owned();
        let failed = |error| cannot_run(&program, error);
        let log = memory_file().map_err(failed)?;
        let sink = || log.try_clone().map_err(failed);
        command.stdin(Stdio::null()).stdout(sink()?).stderr(sink()?);
        self.spawn(command)?.wait().and_then(|status| Finished::new(status, log)).map_err(failed)
    }

    fn spawn(&self, mut command: Command) -> Result<Child> {
        // These would change the code behind the cache's back, or make clang fail.
        command.env_remove("CCC_OVERRIDE_OPTIONS").env_remove("SOURCE_DATE_EPOCH");
        let mut group = self.0.lock().map_err(|_| Error::Interrupted)?;
        let child = command.process_group(group.id()?).spawn();
        child.map_err(|error| cannot_run(command.get_program().as_ref(), error))
    }

    /// Ends all that run, and lets no more start.
    pub(crate) fn stop(&self) {
        if let Ok(mut group) = self.0.lock() {
            group.is_stopped = true;
            group.keeper.iter_mut().for_each(|keeper| drop(keeper.stdin.take()));
        }
    }
}

impl Group {
    fn id(&mut self) -> Result<i32> {
        let keeper = match &mut self.keeper {
            _ if self.is_stopped => return Err(Error::Interrupted),
            Some(keeper) => keeper,
            none => {
                let mut shell = Command::new(SHELL);
                shell
                    .args(["-c", KEEPER])
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                none.insert(
                    shell.process_group(0).spawn().map_err(Error::io("run", Path::new(SHELL)))?,
                )
            }
        };
        Ok(keeper.id().cast_signed())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Each of these fails only if the keeper is gone already.
        if let Some(mut keeper) = self.keeper.take() {
            let _ = keeper.stdin.take().map(|mut pipe| pipe.write_all(b"done\n"));
            let _ = keeper.wait();
        }
    }
}
