//! The example's real objects, and their debug information as LLVM reads it.

use std::path::PathBuf;
use std::process::Command;

use gfxlink_testkit::linked::{BASE, Loaded};
use gfxlink_testkit::tool;

use crate::Folder;

const FILES: [&str; 4] = ["main.o", "flux.o", "eos.o", "reduce.o"];
const ADVANCE: &str = "_Z7advancePK4CellPS_d";

fn example() -> Folder {
    let folder = Folder::new();
    let sources = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../examples/stencil");
    FILES.iter().for_each(|file| folder.write(file, std::fs::read(sources.join(file)).unwrap()));
    folder
}

fn run(folder: &Folder, tool: &PathBuf, words: &[&str]) -> String {
    let output = Command::new(tool).args(words).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
fn the_example_links() {
    let folder = example();
    folder.link(&FILES.join(" "));
    let bytes = folder.read("a.out");
    let loaded = Loaded::new(&bytes);
    // 257 cells of three doubles; and `pressure` alone holds 40 doubles in registers.
    assert_eq!(loaded.figure(ADVANCE, ".group_segment_fixed_size"), 257 * 24);
    assert!(
        loaded.figure(ADVANCE, ".vgpr_count") >= 80
            && loaded.figure("_Z5clearP4Cell", ".vgpr_count") < 16
    );
}

#[test]
fn llvm_accepts_the_debug_information_whether_it_came_compressed_or_not() {
    let (Some(dwarfdump), Some(objcopy)) = (tool("llvm-dwarfdump-22"), tool("llvm-objcopy-22"))
    else {
        return;
    };
    let folder = example();
    folder.link(&FILES.join(" "));
    assert!(run(&folder, &dwarfdump, &["--verify", "a.out"]).ends_with("No errors.\n"));
    let address = Loaded::new(&folder.read("a.out")).address("_Z9block_maxd") - BASE;
    assert!(
        run(&folder, &dwarfdump, &[&format!("--lookup={address}"), "a.out"])
            .contains("file 'reduce.hip'")
    );

    for kind in ["zlib", "zstd"] {
        let compressed = example();
        for file in FILES {
            run(&compressed, &objcopy, &[&format!("--compress-debug-sections={kind}"), file]);
        }
        assert!(compressed.read("eos.o").len() < folder.read("eos.o").len());
        compressed.link(&FILES.join(" "));
        assert!(compressed.read("a.out") == folder.read("a.out"), "{kind}");
    }
}
