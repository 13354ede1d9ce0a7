//! An object as the metadata tools read it: its `.amdgpu.info` records and all of its notes.

#![no_main]

use gfxlink_abi::{code_object::CodeObject, info};
use gfxlink_text::{asm, metadata};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = CodeObject::parse(bytes) else { return };
    if let Ok(functions) = info::read(&object) {
        asm::print_info(&functions);
    }
    if let Ok(Some(reading)) = metadata::read_code_object(&object) {
        reading.to_yaml();
    }
});
