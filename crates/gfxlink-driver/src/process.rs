//! Whether jobs have the process to themselves.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_OWNED: AtomicBool = AtomicBool::new(false);

/// Declares that the process does one job and ends, which makes a large job faster.
///
/// Files are then mapped, so the caller must handle `SIGBUS`: a file that shrinks raises it. Work
/// runs on rayon's global pool, whose threads a link pins to cores. A link frees no memory.
pub fn own_process() {
    IS_OWNED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_owned() -> bool {
    IS_OWNED.load(Ordering::Relaxed)
}

/// Drops a large value, unless the end of the process is about to do that faster.
pub(crate) fn dispose<T>(value: T) {
    if is_owned() {
        std::mem::forget(value);
    }
}
