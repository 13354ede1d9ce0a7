//! Response files: the words, quoted again, must read back the same.

#![no_main]

use std::os::unix::ffi::OsStrExt;

#[path = "../../crates/gfxlink-driver/src/link/quoting.rs"]
mod quoting;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(words) = quoting::split(text) else { return };
    let mut quoted = Vec::new();
    for word in &words {
        quoted.extend(b" '");
        for &byte in word.as_bytes() {
            quoted.extend(matches!(byte, b'\\' | b'\'').then_some(b'\\').into_iter().chain([byte]));
        }
        quoted.push(b'\'');
    }
    assert_eq!(quoting::split(&quoted), Ok(words));
});
