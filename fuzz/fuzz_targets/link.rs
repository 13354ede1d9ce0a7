//! The whole link. The input is objects one after another, after a byte that sets the options.

#![no_main]

use gfxlink_linker::why::Explainer;
use gfxlink_linker::{BuildId, IndirectCalls, Input, Options, analyze};

/// Few enough that the link stays on this thread.
const MOST_OBJECTS: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&switches, mut rest)) = bytes.split_first() else { return };
    let is_on = |bit: u8| switches >> bit & 1 == 1;
    let mut inputs = Vec::new();
    while !rest.is_empty() && inputs.len() < MOST_OBJECTS {
        let next = rest[1..].windows(4).position(|window| window == b"\x7fELF");
        let object;
        (object, rest) = rest.split_at(next.map_or(rest.len(), |at| at + 1));
        let is_lazy = is_on(0) && !inputs.is_empty();
        inputs.push(if is_lazy {
            Input::lazy("member", object)
        } else {
            Input::object("object", object)
        });
    }
    let mut options = Options::default();
    (options.gc_sections, options.fit_workgroups) = (is_on(1), is_on(2));
    options.build_id = is_on(3).then_some(BuildId::Hash(8));
    if is_on(4) {
        options.indirect_calls = IndirectCalls::Typed;
    }
    let Ok(analysis) = analyze(&inputs, &options) else { return };
    analysis.report().to_string();
    let explainer = analysis.explainer();
    assert_eq!(explainer.kernels().len(), analysis.kernels().len());
    explainer.explain(0);
    let Ok(image) = analysis.lay_out() else { return };
    image.map();
    if let Ok(output) = image.to_vec() {
        // An input's own section of that name would come first.
        let has_own = bytes.windows(12).any(|window| window == b".gfxlink.why");
        assert!(has_own || Explainer::of_code_object(&output).is_ok());
    }
});
