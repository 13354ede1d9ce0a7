//! What only a program may do to its process: the allocator, signals, and inherited descriptors.

pub(crate) mod signals;
mod truncation;

/// It uses huge pages, which spare a large link a fifth of its time in page faults and TLB misses.
/// Version 2 wastes fewer of them than version 3.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives the process to the one job that it is started for.
pub(crate) fn prepare() {
    truncation::catch();
    signals::keep_exit_statuses();
    gfxlink_driver::own_process();
}

/// The jobserver of make, ninja or Cargo.
#[expect(unsafe_code, reason = "make hands it over as open file descriptors")]
pub(crate) fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: this process has opened no pipe of its own, so descriptors that are pipes were
    // inherited. The client checks that they are pipes, and works on copies.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}
