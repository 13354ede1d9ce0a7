//! What CI relies on must not pass in silence, and must not fail sound code.

use gfxlink_testkit::objects::{Function, Object};
use gfxlink_testkit::{bundle, sample};
use serde_json::json;

use crate::folder::{Folder, object};

#[test]
fn objects_that_are_not_linked_yet_get_no_all_clear() {
    let folder = Folder::new();
    folder.write("k.o", object([Function::kernel("k").calls("f")]).bytes());
    folder.write("b.toml", "[[budget]]\nmax_vgprs = 100");
    let run = folder.run("check k.o --budget b.toml --json");
    assert_eq!((run.status, run.column("findings", "rule")), (1, vec![json!("budget-unproven")]));
    assert_eq!(run.json()["audited"], 0);

    folder.write("k.json", folder.succeed("kernels --json k.o").out);
    for line in ["diff k.o k.o --fail-on-regression", "diff k.json k.json", "report k.o -o k.html"]
    {
        assert!(folder.succeed(line).err.contains("not linked yet"), "{line}");
    }
    assert!(folder.succeed("diff k.o k.o --markdown").out.contains("not linked yet"));
    assert_eq!(folder.succeed("diff k.o k.o --json").json()["unlinked"], true);
}

#[test]
fn a_budget_among_the_files_is_a_wrong_call() {
    let folder = Folder::new();
    folder.link("app", [Function::kernel("k")]).write("notes.txt", "no budget");
    for text in ["[[budget]]\nmax_vgprs = 1", "\u{feff}version = 1\r\n\t[[ budget ]]\r\nwrong"] {
        let run = folder.write("limits", text).run("check app limits");
        assert!(run.status == 2 && run.err.contains("write `--budget limits`"), "{run:?}");
    }
    folder.succeed("check app notes.txt");
}

#[test]
fn a_baseline_that_is_not_json_is_told_so() {
    let folder = Folder::new();
    folder.link("app", [Function::kernel("k")]);
    for flag in ["", "--csv"] {
        folder.write("old", folder.succeed(&format!("kernels app {flag}")).out);
        folder.run("diff old app").fails_with("old: it is text, but not JSON");
    }
}

#[test]
fn namesakes_are_paired_within_their_own_library() {
    let folder = Folder::new();
    for (name, vgprs) in [("old/a.so", 8), ("old/b.so", 128), ("new/a.so", 128), ("new/b.so", 8)] {
        folder
            .link("made", [Function::kernel("step").vgprs(vgprs)])
            .write(name, folder.read("made"));
    }
    let run = folder.run("diff old new --fail-on-regression");
    run.shows(&["step new/a.so gfx90a regressed 8 → 4 8 → 128"]);
    assert_eq!(run.status, 1);
}

#[test]
fn openmp_regions_are_paired_across_checkouts_and_moved_lines() {
    let folder = Folder::new();
    let region = |(name, vgprs)| Function::kernel(&format!("__omp_offloading_{name}")).vgprs(vgprs);
    folder.link("old", [("fe00_1a_sweep_l2", 8), ("fe00_1a_sweep_l9", 128)].map(region));
    folder.link("new", [("801_2b_sweep_l9", 128), ("801_2b_sweep_l16", 128)].map(region));
    folder.succeed("diff old new").shows(&["Kernels: 1 regressed, 1 unchanged."]);
}

#[test]
fn registers_that_move_within_one_file_are_no_regression() {
    let folder = Folder::new();
    for (name, vgprs, agprs) in [("old", 60, 0), ("moved", 36, 24), ("grown", 36, 28)] {
        folder.link(name, [Function::kernel("k").vgprs(vgprs).agprs(agprs)]);
    }
    let status = |new| folder.run(&format!("diff --strict --fail-on-regression old {new}")).status;
    assert_eq!(["moved", "grown"].map(status), [0, 1]);
}

#[test]
fn an_entry_must_hold_what_its_id_promises() {
    let folder = Folder::new();
    for (id, code, expected) in [
        ("gfx90a", Object::new("gfx90a"), None),
        ("gfx90a:xnack-", Object::new("gfx90a"), None),
        ("gfx90a", Object::new("gfx908"), Some("error")),
        ("gfx9-generic", Object::new("gfx900"), Some("error")),
        ("gfx90a:xnack-", Object::new("gfx90a").xnack(true), Some("error")),
        ("gfx90a", Object::new("gfx90a").xnack(true), Some("warning")),
    ] {
        let entry = format!("hipv4-amdgcn-amd-amdhsa--{id}");
        folder.write("app", bundle(&[(&entry, &code.with(Function::kernel("k")).bytes())]));
        let run = folder.run("check app --json");
        assert_eq!(run.column("findings", "severity"), expected.as_slice(), "{id}");
    }
}

#[test]
fn entries_past_the_part_of_the_table_that_hip_reads_are_reported() {
    let (folder, code) = (Folder::new(), sample("containers/gfx900.co"));
    // The table has 32 bytes, and 24 + 31 for each entry: the 74th ends at byte 4,102.
    for (entries, warnings) in [(73, 0), (75, 2)] {
        folder.write("app", bundle(&vec![("hipv4-amdgcn-amd-amdhsa--gfx900", &code[..]); entries]));
        let run = folder.succeed("check app --json");
        assert_eq!(run.column("findings", "rule"), vec![json!("bundle-table"); warnings]);
    }
}
