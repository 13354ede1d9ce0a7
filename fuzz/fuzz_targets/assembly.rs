//! Assembly, printed back and built without an outside assembler.

#![no_main]

use gfxlink_text::asm;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = asm::Options::default();
    asm::canonicalize(text, &options);
    if let Some(bytes) = asm::assemble(text, &options, None).output {
        gfxlink_abi::code_object::CodeObject::parse(&bytes).expect("a sound object");
    }
});
