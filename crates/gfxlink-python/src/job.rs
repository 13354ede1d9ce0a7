//! Runs a job without the interpreter's lock, so that Ctrl-C stops it and a panic is an error.
//!
//! Python notices signals only on its own thread. So that thread waits and looks for them, and the
//! job runs on another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use gfxlink_driver::Observer;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
/// How long an interrupted job has to end its compilers. One that is stuck in a read is left behind.
const GRACE: Duration = Duration::from_secs(1);
/// What a program's main thread has.
const STACK_SIZE: usize = 8 << 20;

pyo3::create_exception!(_native, Panic, PyRuntimeError, "A bug in gfxlink.");

#[derive(Default)]
struct Interruption(AtomicBool);

impl Observer for Interruption {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn catching<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Panic::new_err(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").to_owned())
    })
}

/// For a job that ends before anyone could interrupt it, and sooner than a thread starts.
pub(crate) fn run_brief<T: Send>(
    py: Python<'_>,
    job: impl FnOnce(&dyn Observer) -> T + Send,
) -> PyResult<T> {
    py.detach(|| catching(|| job(&())))
}

pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    job: impl FnOnce(&dyn Observer) -> T + Send + 'static,
) -> PyResult<T> {
    let interruption = Arc::new(Interruption::default());
    let (observer, (sender, receiver)) = (interruption.clone(), mpsc::channel());
    let builder = thread::Builder::new().name("gfxlink".into()).stack_size(STACK_SIZE);
    builder.spawn(move || drop(sender.send(catching(|| job(&*observer)))))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(BETWEEN_LOOKS) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Panic::new_err("a job vanished"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                interruption.0.store(true, Ordering::Relaxed);
                drop(receiver.recv_timeout(GRACE));
                return Err(raised);
            }
        }
    })
}

// A panic would otherwise end the interpreter.
#[cfg(not(panic = "unwind"))]
compile_error!("the Python module must be built with panic = \"unwind\"");
