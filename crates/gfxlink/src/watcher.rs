//! Follows a job on the terminal: its messages, and a bar once it has taken a second.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use gfxlink_driver::{Message, Observer, Progress};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::process::signals::Signals;
use crate::terminal;

const QUIET_TIME: Duration = Duration::from_secs(1);
const COMPILING: &str = "compiling [{bar:24}] {pos}/{len} {wide_msg}";
const SCANNING: &str = "{spinner} {pos} code objects read";

pub(crate) struct Watcher {
    /// It is there while there is something to count. The flag says that it may be seen.
    bar: Mutex<Option<(ProgressBar, bool)>>,
    signals: Signals,
}

impl Watcher {
    /// Runs a job, and takes the bar off the terminal before anything else is printed.
    pub(crate) fn watch<T>(job: impl FnOnce(&dyn Observer) -> T) -> T {
        job(&Self { bar: Mutex::default(), signals: Signals::new() })
    }

    fn with_bar(&self, template: Option<&str>, change: impl FnOnce(&ProgressBar)) {
        let mut slot = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        if let (None, Some(template)) = (&*slot, template) {
            let style =
                ProgressStyle::with_template(template).expect("the template is well formed");
            let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
            *slot = Some((
                bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear),
                false,
            ));
        }
        let Some((bar, is_shown)) = &mut *slot else { return };
        change(bar);
        if !*is_shown && bar.elapsed() > QUIET_TIME {
            *is_shown = true;
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.tick();
        }
    }
}

impl Observer for Watcher {
    fn message(&self, message: &Message) {
        match &*self.bar.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((bar, _)) => bar.suspend(|| terminal::message(message)),
            None => terminal::message(message),
        }
    }

    fn progress(&self, progress: Progress<'_>) {
        match progress {
            Progress::CompilingStarts => self.signals.hold(),
            Progress::UnitsQueued(count @ 1..) => {
                self.with_bar(Some(COMPILING), |bar| bar.inc_length(count as u64))
            }
            Progress::UnitStarted(unit) => {
                self.with_bar(None, |bar| bar.set_message(terminal::plain(unit).into_owned()))
            }
            Progress::UnitFinished => self.with_bar(None, |bar| bar.inc(1)),
            Progress::CompilingEnded => {
                self.bar.lock().unwrap_or_else(PoisonError::into_inner).take();
                self.signals.release();
            }
            Progress::CodeObjectFound => self.with_bar(Some(SCANNING), |bar| bar.inc(1)),
            _ => {}
        }
    }

    fn interrupted(&self) -> bool {
        // This is the only call that comes while one long compile runs.
        self.with_bar(None, |_| {});
        self.signals.has_arrived()
    }
}
