//! The functions of `include/gfxlink.h`, which states what each asks of its caller.
//!
//! A pointer that may be null is an `Option` of a reference or a box, which C passes the same way.

#![allow(unsafe_code, reason = "C callers need unmangled names, and pass raw strings and arrays")]
#![allow(clippy::missing_safety_doc, reason = "the header is the contract")]

mod kernel;
mod link;
mod status;

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::slice;

use kernel::Kernel;
use link::Link;
use status::Status;

/// Where a result goes.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn given<T>(argument: Option<T>) -> Result<T, Status> {
    argument.ok_or(Status::NullArgument)
}

fn status(work: impl FnOnce() -> Result<(), Status>) -> Status {
    work().err().unwrap_or(Status::Ok)
}

fn put<T>(out: Out<T>, value: impl FnOnce() -> Result<T, Status>) -> Status {
    status(|| {
        given(out)?.write(value()?);
        Ok(())
    })
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
unsafe fn string<'a>(text: *const c_char) -> Result<&'a OsStr, Status> {
    // SAFETY: it is not null, and the caller promises the rest.
    given((!text.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes())))
}

/// # Safety
/// `start` is null, or points at `count` items that outlive the result.
unsafe fn array<'a, T>(start: *const T, count: usize) -> Result<&'a [T], Status> {
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Status::OutOfRange);
    }
    // SAFETY: it is not null, and the caller promises the rest.
    given((!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, count) }))
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_status_string(status: c_int) -> *const c_char {
    Status::describe(status).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_create(link: Out<Box<Link>>) -> Status {
    put(link, || Ok(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_destroy(link: Option<Box<Link>>) {
    drop(link);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gfxlink_link_add_bytes(
    link: Option<&mut Link>,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) -> Status {
    status(|| {
        // SAFETY: the header asks for a string and `size` bytes. Both are copied.
        let (name, bytes) = unsafe { (string(name)?, array(data.cast(), size)?) };
        given(link)?.add_bytes(name, bytes)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gfxlink_link_add_file(link: Option<&mut Link>, path: *const c_char) -> Status {
    // SAFETY: the header asks for a string. It is copied.
    status(|| given(link)?.add_file(unsafe { string(path) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gfxlink_link_add_options(
    link: Option<&mut Link>,
    words: *const *const c_char,
    count: usize,
) -> Status {
    status(|| {
        // SAFETY: the header asks for `count` strings. They are copied.
        let words: Result<Vec<_>, _> =
            unsafe { array(words, count)?.iter().map(|&word| string(word)).collect() };
        given(link)?.add_options(&words?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gfxlink_link_add_option(
    link: Option<&mut Link>,
    word: *const c_char,
) -> Status {
    // SAFETY: the header asks for a string. It is copied.
    status(|| given(link)?.add_options(&[unsafe { string(word) }?]))
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_finish(link: Option<&mut Link>) -> Status {
    status(|| given(link)?.finish())
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_code(
    link: Option<&Link>,
    data: Out<*const c_void>,
    size: Out<usize>,
) -> Status {
    status(|| {
        let (data, size, code) = (given(data)?, given(size)?, given(link)?.code()?);
        data.write(code.as_ptr().cast());
        size.write(code.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_kernel_count(link: Option<&Link>, count: Out<usize>) -> Status {
    put(count, || Ok(given(link)?.kernels()?.len()))
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_kernel<'a>(
    link: Option<&'a Link>,
    index: usize,
    kernel: Out<&'a Kernel>,
) -> Status {
    put(kernel, || given(link)?.kernels()?.get(index).ok_or(Status::OutOfRange))
}

#[unsafe(no_mangle)]
extern "C" fn gfxlink_link_log(link: Option<&Link>, log: Out<*const c_char>) -> Status {
    put(log, || Ok(given(link)?.log().as_ptr()))
}

// A panic would otherwise end the caller's process.
#[cfg(not(panic = "unwind"))]
compile_error!("libgfxlink must be built with panic = \"unwind\"");
