//! A metadata note of any dialect, checked and converted to every other.

#![no_main]

use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_text::metadata::{Reading, read_note};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let machine = Machine::default();
    for carrier in [Dialect::V2, Dialect::V5] {
        let Ok(Some(reading)) = read_note(&carrier.note(None, data), 5) else { continue };
        reading.program.check(&machine);
        reading.to_note_data();
        for &dialect in Dialect::ALL {
            if let Ok(conversion) = reading.program.convert(dialect, &machine) {
                Reading::from(conversion.program).to_yaml();
            }
        }
    }
});
