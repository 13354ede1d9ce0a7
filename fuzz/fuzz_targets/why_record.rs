//! The record that a link leaves for `why`, within its code object.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(explainer) = gfxlink_linker::why::Explainer::of_code_object(bytes) {
        assert!(
            (0..explainer.kernels().len().min(4)).all(|kernel| explainer.explain(kernel).is_some())
        );
    }
});
