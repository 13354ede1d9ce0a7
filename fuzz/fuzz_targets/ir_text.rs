//! LLVM IR text, indexed, planned and sliced.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    gfxlink_codegen::exercise(text);
});
