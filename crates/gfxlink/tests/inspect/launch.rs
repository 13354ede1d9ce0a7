//! Occupancy for a launch. The waves are worked out by hand for gfx90a: four SIMDs with 8 slots and
//! 512 VGPRs each, and 65,536 bytes of LDS.

use gfxlink_testkit::objects::Function;
use serde_json::json;

use crate::folder::{Folder, object};

fn folder() -> Folder {
    let folder = Folder::new();
    let kernels = [
        Function::kernel("any").vgprs(24).workgroup(1024).uses("tile"),
        Function::kernel("bounded").vgprs(24).workgroup(256),
        Function::kernel("fixed").vgprs(24).workgroup(128).requires_workgroup(),
    ];
    folder.write("a.o", object(kernels).lds("tile", 4096, 4).bytes()).succeed("link a.o -o a.co");
    folder
}

#[test]
fn a_launch_sets_the_waves_and_leaves_the_counts() {
    let folder = folder();
    let waves = |flags: &str| {
        folder.succeed(&format!("kernels a.co --json {flags}")).column("kernels", "occupancy")
    };
    assert_eq!(waves(""), [8, 8, 8]);
    // Three workgroups of 20,480 bytes, or four of 16,384, with a wave on each SIMD.
    assert_eq!(waves("--workgroup 16x16 --dynamic-lds 16K"), [3, 4, 0]);
    assert_eq!(waves("--workgroup 128 --dynamic-lds 16384"), [2, 2, 2]);
    // Without a size, the best that each kernel allows.
    assert_eq!(waves("--dynamic-lds 32768"), [4, 2, 1]);
    // Two workgroups of twelve waves fit in 32 slots.
    assert_eq!(waves("--workgroup 768"), [6, 0, 0]);

    let json = folder.succeed("kernels a.co --json --workgroup 256 --dynamic-lds 16K").json();
    assert_eq!(json["launch"], json!({"workgroup": 256, "dynamic_lds": 16384}));
    let any = &json["kernels"][0];
    assert_eq!([&any["lds"], &any["workgroup_max"]], [4096, 1024]);
    assert_eq!(any["next_step"], json!({"waves": 4, "less_lds": 4096}));
}

#[test]
fn a_launch_that_fails_says_why() {
    let folder = folder();
    let run = folder.succeed("kernels a.co --json --workgroup 512 --dynamic-lds 61441");
    let reasons = [
        "its LDS is over the limit by 1",
        "its workgroup is at most 256",
        "its workgroup must be 128",
    ];
    assert_eq!(run.column("kernels", "cannot_launch"), reasons);
    let fits = folder.succeed("kernels a.co --json --name any --dynamic-lds 61440");
    assert_eq!(fits.column("kernels", "occupancy"), [4]);
    assert!(folder.succeed("kernels a.co --workgroup 512").out.contains(reasons[1]));
    assert!(folder.succeed("kernels a.co --workgroup 512 --csv").out.contains(reasons[2]));

    folder.write("big.o", object([Function::kernel("big").vgprs(172).workgroup(1024)]).bytes());
    folder
        .succeed("why big big.o --workgroup 768")
        .shows(&["It cannot launch: the workgroup leaves it 168 VGPRs."]);
    assert!(!folder.succeed("why big big.o --workgroup 512").out.contains("cannot launch"));
}

#[test]
fn registers_that_only_the_descriptor_claims_still_count() {
    let folder = Folder::new();
    // 32 blocks of eight VGPRs.
    let padded = Function::kernel("k").vgprs(8).descriptor_bits(48, 31);
    folder.write("a.o", object([padded]).finished().bytes());
    let run = folder.succeed("kernels a.o --json --workgroup 64");
    assert_eq!(run.column("kernels", "occupancy"), [2]);
}

#[test]
fn why_answers_for_the_launch() {
    let folder = folder();
    for file in ["a.co", "a.o"] {
        let run = folder.succeed(&format!("why any {file} --workgroup 256 --dynamic-lds 16384"));
        run.shows(&[
            "For a launch with a workgroup of 256 and 16384 bytes of dynamic LDS:",
            "3 of 8 waves, limited by LDS: 4096 bytes less LDS gives 4 waves.",
        ]);
        run.shows(&["LDS bytes: 4096"]);
        let run =
            folder.succeed(&format!("why any {file} --workgroup 256 --dynamic-lds 16K --json"));
        assert_eq!(run.json()["kernels"][0]["why"]["vgprs"]["next_occupancy"], 3);
    }
}

#[test]
fn impossible_flags_are_wrong_calls() {
    let folder = folder();
    for flags in ["--workgroup 0", "--workgroup 33x32", "--workgroup x", "--dynamic-lds 4G"] {
        assert_eq!(folder.run(&format!("kernels a.co {flags}")).status, 2, "{flags}");
    }
}

#[test]
fn the_summary_gives_each_targets_bytes() {
    let folder = Folder::new();
    let many = object((0..101).map(|index| Function::kernel(&format!("k{index}")))).bytes();
    folder.write("a.o", &many).container("b.bin", "ccob-v3.bin").container("c.bin", "bundle.bin");
    let run = folder.succeed("kernels a.o b.bin c.bin");
    // The samples' code objects have 7,232 and 4,672 bytes.
    for start in ["gfx1100 2 14464 ", "gfx900 2 9344 ", &format!("gfx90a 1 {} ", many.len())] {
        assert!(run.lines().iter().any(|line| line.starts_with(start)), "{}", run.out);
    }
    assert_eq!(folder.succeed("kernels b.bin --json").column("targets", "bytes"), [7232, 4672]);
}
