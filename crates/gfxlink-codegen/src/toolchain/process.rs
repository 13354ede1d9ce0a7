//! Runs child processes that end when we end, however we end.
//!
//! They share a process group with a keeper: a shell that waits on a pipe from us. If the pipe
//! closes without a word, because we were told to stop or were killed, the keeper ends the group.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Error, Result};

const SHELL: &str = "/bin/sh";
/// A launcher gets a moment to call off its job on another machine.
const KEEPER: &str = "trap '' TERM HUP; read -r word || { kill -TERM 0; sleep 0.3; kill -KILL 0; }";

pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    /// Standard output and standard error together.
    pub(crate) output: String,
}

#[derive(Default)]
pub(crate) struct Children(Mutex<Group>);

#[derive(Default)]
struct Group {
    keeper: Option<Child>,
    is_stopped: bool,
}

impl Children {
    /// Runs a command to its end.
    pub(crate) fn run(&self, mut command: Command) -> Result<Finished> {
        let program = Path::new(command.get_program()).to_owned();
        let failed = || Error::io("run", &program);
        // Unlike a pipe, a file cannot fill up, or be held open by a server that a launcher starts.
        let log =
            memfd_create("output", MemfdFlags::CLOEXEC).map_err(|error| failed()(error.into()))?;
        let mut log = std::fs::File::from(log);
        let sink = || log.try_clone().map_err(failed());
        command.stdin(Stdio::null()).stdout(sink()?).stderr(sink()?);
        // These would change the code behind the cache's back, or make clang fail.
        command.env_remove("CCC_OVERRIDE_OPTIONS").env_remove("SOURCE_DATE_EPOCH");
        let mut child = {
            let mut group = self.0.lock().map_err(|_| Error::Interrupted)?;
            command.process_group(group.id()?).spawn().map_err(failed())?
        };
        let (status, mut output) = (child.wait().map_err(failed())?, Vec::new());
        log.rewind().and_then(|()| log.read_to_end(&mut output)).map_err(failed())?;
        Ok(Finished { status, output: String::from_utf8_lossy(&output).into_owned() })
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
