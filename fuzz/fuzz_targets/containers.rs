//! Any file, walked, listed and checked.

#![no_main]

use gfxlink_inspect::container::{Options, unlinked, walk};
use gfxlink_inspect::{check::check, kernel::kernels, source::function_lines};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    options.max_inflated = 1 << 24;
    unlinked(bytes, &options);
    walk(bytes, &options, |object| {
        function_lines(object, |_| true);
        kernels(object)?;
        check(object)
    });
});
