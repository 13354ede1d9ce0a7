//! How long each phase of a job took.

use std::time::{Duration, Instant};

/// A stopwatch with named laps.
#[derive(Clone, Debug)]
pub struct PhaseTimer {
    last: Instant,
    phases: Vec<(&'static str, Duration)>,
}

impl PhaseTimer {
    /// Starts the first phase.
    pub fn start() -> Self {
        Self { last: Instant::now(), phases: Vec::new() }
    }

    /// Ends a phase under this name, and starts the next.
    pub fn lap(&mut self, phase: &'static str) {
        self.include(&[(phase, self.last.elapsed())]);
    }

    /// Accounts for the time since the last lap with phases that another timer measured.
    pub fn include(&mut self, phases: &[(&'static str, Duration)]) {
        self.phases.extend(phases);
        self.last = Instant::now();
    }

    /// The phases that have ended, in order.
    pub fn phases(&self) -> &[(&'static str, Duration)] {
        &self.phases
    }
}
