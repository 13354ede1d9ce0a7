//! Any file, pruned. What comes out must hold the code that was kept, and be prunable in turn.

#![no_main]

use gfxlink_inspect::container::{Found, Options, walk};
use gfxlink_inspect::prune::{Repack, Request, prune};

/// The code objects in entries for gfx900, unless those lie inside an entry for another GPU.
fn kept(bytes: &[u8], options: &Options) -> Vec<Vec<u8>> {
    let found = walk(bytes, options, |object| Ok(object.bytes().to_vec())).into_iter();
    let kept = found.filter_map(|(place, found)| {
        let is_nested = place.steps.iter().filter(|step| step.contains("gfx")).count() > 1;
        let is_wanted = place.entry?.id == "hipv4-amdgcn-amd-amdhsa--gfx900" && !is_nested;
        if let Found::Code(code) = found { is_wanted.then_some(code) } else { None }
    });
    kept.collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut request = Request::new(vec!["gfx900".parse().unwrap()]);
    request.options.max_inflated = 1 << 22;
    request.repack = [Repack::AsBefore, Repack::Compress, Repack::Decompress][bytes.len() % 3];
    request.allow_empty = true;
    let Ok(pruned) = prune(bytes, &request) else { return };
    let output = pruned.contents.to_vec();
    assert_eq!(output.len() as u64, pruned.contents.size());

    request.options.max_inflated = 1 << 26;
    let after = kept(&output, &request.options);
    assert!(kept(bytes, &request.options).iter().all(|code| after.contains(code)));
    drop(prune(&output, &request));
});
