//! LLVM IR text, summarised and rewritten.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    gfxlink_codegen::exercise(text);
});
