//! Runs one child process to its end, or kills it when told to stop.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::error::{Error, Result};

/// Says whether the work should be given up.
pub(crate) type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    /// Standard output and standard error together.
    pub(crate) output: String,
}

/// A command that `may_fork` gets a process group, so that its children die with it. Any other
/// stays in ours, where Ctrl-Z and a build system's SIGKILL reach it.
pub(crate) fn run(mut command: Command, may_fork: bool, stop: Stop) -> Result<Finished> {
    let program = Path::new(command.get_program()).to_owned();
    let failed = || Error::io("run", &program);
    // Unlike a pipe, a file cannot fill up, or be held open by a server that a launcher starts.
    let mut log = tempfile::tempfile().map_err(Error::io("write in", &std::env::temp_dir()))?;
    let sink = || log.try_clone().map_err(failed());
    command.stdin(Stdio::null()).stdout(sink()?).stderr(sink()?);
    if may_fork {
        command.process_group(0);
    }
    let mut child = command.spawn().map_err(failed())?;
    let started = Instant::now();
    let status = loop {
        if stop() {
            kill(child, may_fork);
            return Err(Error::Interrupted);
        }
        match child.try_wait().map_err(failed())? {
            Some(status) => break status,
            None => thread::sleep(pause(started.elapsed())),
        }
    };
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output)).map_err(failed())?;
    Ok(Finished { status, output: String::from_utf8_lossy(&output).into_owned() })
}

/// Polling adds about a hundredth to a job's time.
fn pause(elapsed: Duration) -> Duration {
    (elapsed / 50).clamp(Duration::from_millis(1), Duration::from_millis(20))
}

fn kill(mut child: Child, has_group: bool) {
    // Each of these fails only if the process is gone already.
    if has_group {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let _ = child.kill();
    let _ = child.wait();
}
