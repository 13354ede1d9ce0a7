//! Any file, walked, listed, explained and checked.

#![no_main]

use gfxlink_inspect::container::{Options, unlinked, walk};
use gfxlink_inspect::launch::Launch;
use gfxlink_inspect::{check, explain::explain, kernel::kernels, listing::excerpts};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    options.max_inflated = 1 << 24;
    unlinked(bytes, &options);
    walk(bytes, &options, |object| {
        for answer in explain(object, kernels(object)?, Launch::default())? {
            answer.why.iter().for_each(|why| drop(why.sections(&answer.kernel)));
            drop(excerpts(object, &answer.kernel.name, true));
        }
        check::audit(object)?;
        check::check(object)
    });
});
