//! Machine IR, printed and explained; and the signatures of type IDs.

#![no_main]

use gfxlink_text::mir;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for function in mir::read(text, &mir::Options::default()).output.unwrap_or_default() {
        function.print(true);
        function.explain();
    }
    let _ = gfxlink_abi::info::type_id_of_signature(text);
});
