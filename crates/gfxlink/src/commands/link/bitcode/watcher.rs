//! Shows how compiling goes, and holds back Ctrl-C until the compilers are cleaned up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use gfxlink_abi::names::demangle;
use gfxlink_codegen::{Event, Observer};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::failure::{Failure, Outcome};
use crate::terminal;

const QUIET_TIME: Duration = Duration::from_secs(1);

pub(super) struct Watcher {
    verbose: bool,
    bar: ProgressBar,
    shown: Once,
    has_warned: AtomicBool,
    /// The signal that has arrived, or 0.
    signal: Arc<AtomicUsize>,
    finished: Arc<AtomicBool>,
}

/// Under `nohup`, or in a script's background job, a signal is meant to stay ignored.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

impl Watcher {
    pub(super) fn start(verbose: bool) -> Outcome<Self> {
        let (signal, finished) = (Arc::default(), Arc::default());
        for number in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&number| !is_ignored(number)) {
            flag::register_conditional_default(number, Arc::clone(&finished))
                .and_then(|_| flag::register_usize(number, Arc::clone(&signal), number as usize))
                .map_err(|error| Failure::Error(format!("cannot watch for signals: {error}")))?;
        }
        let style = ProgressStyle::with_template("compiling [{bar:24}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is well formed").progress_chars("=> ");
        let bar =
            ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style);
        Ok(Self {
            verbose,
            bar,
            shown: Once::new(),
            has_warned: AtomicBool::new(false),
            signal,
            finished,
        })
    }

    /// Lets a signal take its course. Says whether there was a warning about the code.
    pub(super) fn finish(self) -> bool {
        self.bar.finish_and_clear();
        self.finished.store(true, Ordering::SeqCst);
        if let signal @ 1.. = self.signal.load(Ordering::SeqCst) {
            // If this returns, the error of the interrupted work ends the process.
            let _ = low_level::emulate_default_handler(signal as i32);
        }
        self.has_warned.into_inner()
    }

    fn detail(&self, message: std::fmt::Arguments) {
        if self.verbose {
            self.bar.suspend(|| terminal::note(message));
        }
    }
}

impl Observer for Watcher {
    fn event(&self, event: Event<'_>) {
        let warn = |message: String| self.bar.suspend(|| terminal::warning(message));
        let warn_of_code = |message| {
            self.has_warned.store(true, Ordering::Relaxed);
            warn(message);
        };
        match event {
            Event::Queued(count) => self.bar.inc_length(count as u64),
            Event::Finished => self.bar.inc(1),
            Event::Started { processor, compiler } => {
                self.detail(format_args!("generating code for {processor} with {}", compiler.display()));
            }
            Event::Compiling { unit, reason } => {
                self.bar.set_message(terminal::plain(unit).into_owned());
                self.detail(format_args!("compiling {unit}: {reason}"));
            }
            Event::Reused(unit) => self.detail(format_args!("reusing {unit} from the cache")),
            Event::Tightening { kernel, registers, budget } => self.detail(format_args!(
                "kernel `{}` needs {registers} registers and may have {budget}: tightening its functions",
                demangle(kernel)
            )),
            Event::CompiledWhole(cause) => warn_of_code(format!(
                "the program is compiled whole, so every edit recompiles all of it: {cause}\n\
                 help: --whole-program=always skips this warning"
            )),
            Event::CompiledTogether(cause) => warn_of_code(format!(
                "the code that kernels share is compiled whole, so an edit to any of it recompiles all: {cause}\n\
                 help: --whole-program=never shows the full error; =always skips this warning"
            )),
            Event::NoLld(clang) => warn(format!(
                "{} has no ld.lld beside it, so the program is cut at files. Calls between files are not \
                 inlined, and kernels need more registers and scratch than with LTO\n\
                 help: install the lld of that version, or name it with --lld=PATH; --partition=file skips this warning",
                clang.display()
            )),
            Event::LtoOptionsIgnored => warn(
                "without an ld.lld, the options that only LTO takes have no effect\nhelp: name one with --lld=PATH".into(),
            ),
            Event::RemoteCacheFailed(cache, error) => {
                warn(format!("cannot use the remote cache at {cache}, so the link goes on without it: {error}"));
            }
            Event::CacheFailed(error) => {
                warn(format!("cannot write to the cache: {error}\nhelp: use --cache-dir or --no-cache"));
            }
            _ => {}
        }
    }

    fn interrupted(&self) -> bool {
        // This is the only call that comes while one long compile runs.
        if !self.shown.is_completed()
            && self.bar.elapsed() > QUIET_TIME
            && self.bar.length() > Some(0)
        {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
            self.bar.tick();
        }
        self.signal.load(Ordering::SeqCst) != 0
    }
}
