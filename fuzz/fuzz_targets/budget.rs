//! A budget file.

#![no_main]

use gfxlink_inspect::{budget::Budget, kernel::Kernel};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(budget) = text.parse::<Budget>() {
        let mut kernel = Kernel::default();
        kernel.name = text.lines().last().unwrap_or_default().into();
        budget.check(&kernel);
        budget.unmatched();
    }
});
