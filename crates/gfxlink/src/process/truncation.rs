//! What happens if a file shrinks while it is mapped.

#![allow(
    unsafe_code,
    reason = "the handler needs the faulting address, which only sigaction gives"
)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::terminal;

/// Reading a mapped page that its file no longer has raises SIGBUS.
pub(super) fn catch() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature for SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = truncated as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

/// The thread was reading an input, not running the allocator, so this handler may allocate.
extern "C" fn truncated(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    while REPORTED.swap(true, Ordering::Relaxed) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    // SAFETY: the kernel passes a valid `siginfo_t`, which for SIGBUS holds an address.
    let address = unsafe { (*info).si_addr() }.addr();
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let file = file_at(&maps, address).unwrap_or("an input");
    terminal::error(format_args!(
        "{file}: the file shrank or failed while it was being read\n\
         help: let whatever writes it finish first"
    ));
    // SAFETY: `_exit` runs nothing of the process. An unfinished output has no name, and vanishes.
    unsafe { libc::_exit(1) }
}

/// The file whose mapping holds an address, from the text of `/proc/self/maps`.
fn file_at(maps: &str, address: usize) -> Option<&str> {
    maps.lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        (start?..end?).contains(&address).then_some(&line[line.find('/')?..])
    })
}
