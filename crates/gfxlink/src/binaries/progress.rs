//! A count of code objects on the terminal, once a scan has taken a second.

use std::sync::Once;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    bar: ProgressBar,
    shown: Once,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {pos} code objects read");
        let bar = ProgressBar::hidden().with_style(style.expect("the template is well formed"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), shown: Once::new() }
    }

    pub(crate) fn advance(&self) {
        if self.bar.elapsed() > QUIET_TIME {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(1);
    }

    /// Clears the count while something else is printed.
    pub(crate) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
