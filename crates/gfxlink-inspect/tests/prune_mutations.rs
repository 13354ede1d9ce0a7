//! The fuzzer's seeds, damaged at random and pruned.

use std::fs;
use std::path::Path;
use std::process::Command;

use gfxlink_inspect::prune::{Repack, Request, prune};
use gfxlink_testkit::{mutations, tool};

#[test]
fn damaged_files_are_pruned_or_refused() {
    if ["cc", "objcopy", "python3"].iter().any(|name| tool(name).is_none()) {
        return;
    }
    let seeds = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prune-seeds");
    fs::create_dir_all(&seeds).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seed-prune");
    assert!(Command::new(script).arg(&seeds).status().unwrap().success());

    let mut request = Request::new(vec!["gfx900".parse().unwrap()]);
    request.options.max_inflated = 1 << 20;
    request.repack = Repack::Decompress;
    for seed in fs::read_dir(&seeds).unwrap() {
        let path = seed.unwrap().path();
        let whole = fs::read(&path).unwrap();
        prune(&whole, &request).unwrap_or_else(|refusals| panic!("{path:?}: {refusals:?}"));
        let mut refused = 0;
        for bytes in mutations(&whole, 1).take(500) {
            match prune(&bytes, &request) {
                Ok(it) => assert_eq!(it.contents.to_vec().len() as u64, it.contents.size()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "{path:?}");
    }
}
