//! Metadata as text, in any dialect: bare YAML, or blocks in assembly.

#![no_main]

use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_text::asm;
use gfxlink_text::metadata::{Reading, read_yaml};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if asm::has_directives(text) {
        asm::find_includes(text);
        asm::read_metadata(text, &asm::Options::default(), None);
    } else if let Ok(reading) = read_yaml(text) {
        let machine = Machine::default();
        reading.program.check(&machine);
        reading.to_yaml();
        for &dialect in Dialect::ALL {
            if let Ok(conversion) = reading.program.convert(dialect, &machine) {
                Reading::from(conversion.program).to_note_data();
            }
        }
    }
});
