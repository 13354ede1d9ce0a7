use gfxlink_testkit::objects::Function;

use crate::folder::Folder;

fn builds() -> Folder {
    let folder = Folder::new();
    let kernel = |(name, vgprs)| Function::kernel(name).vgprs(vgprs);
    folder.link("old.co", [("a", 64), ("b", 64), ("c", 8), ("gone", 8), ("same", 8)].map(kernel));
    folder
        .link("new.co", [("a", 72), ("b", 256), ("c", 16), ("fresh", 8), ("same", 8)].map(kernel));
    folder
}

#[test]
fn a_saved_listing_compares_like_its_binary() {
    let folder = builds();
    folder.write("old.json", folder.succeed("kernels --json old.co").out);
    folder.write("new.json", folder.succeed("kernels --json new.co").out);
    for sides in ["old.co new.co", "old.json new.co", "old.co new.json"] {
        folder.succeed(&format!("diff {sides}")).shows(&[
            "KERNEL TARGET STATUS WAVES VGPR",
            "b gfx90a regressed 8 → 2 64 → 256",
            "a gfx90a regressed 8 → 7 64 → 72",
            "c gfx90a changed 8 8 → 16",
            "fresh gfx90a added 8 8",
            "gone gfx90a removed 8 8",
            "",
            "Kernels: 2 regressed, 1 changed, 1 added, 1 removed, 1 unchanged.",
        ]);
    }
}

#[test]
fn only_a_regression_fails() {
    let folder = builds();
    let status = |words| folder.run(&format!("diff --fail-on-regression {words}")).status;
    assert_eq!(["old.co new.co", "new.co old.co", "old.co old.co"].map(status), [1, 0, 0]);
    assert_eq!(["old.co new.co --name c", "old.co new.co --name c --strict"].map(status), [0, 1]);
    assert_eq!(
        ["old.co new.co --name typo", "old.co absent", "/bin/sh new.co"].map(status),
        [1, 1, 1]
    );
}

#[test]
fn markdown_and_json_say_the_same() {
    let folder = builds();
    let markdown = folder.succeed("diff old.co new.co --markdown");
    markdown.shows(&["|---|---|---|--:|--:|", "| `b` | `gfx90a` | regressed | 8 → 2 | 64 → 256 |"]);
    let first = &folder.succeed("diff old.co new.co --json").json()["changes"][0];
    assert_eq!(first["deltas"][0], serde_json::json!({"metric": "occupancy", "old": 8, "new": 2}));
}

#[test]
fn a_static_kernel_is_followed_when_its_hash_changes() {
    let folder = Folder::new();
    let kernel = |(hash, vgprs)| Function::kernel(&format!("_ZL1kv.intern.{hash}")).vgprs(vgprs);
    folder.link("old.co", [("1a", 64), ("2b", 128)].map(kernel));
    folder.link("new.co", [("3c", 128), ("2b", 64)].map(kernel));
    let run = folder.run("diff --fail-on-regression old.co new.co");
    run.shows(&["k() gfx90a regressed 8 → 4 64 → 128", "k() gfx90a improved 4 → 8 128 → 64"]);
    assert_eq!(run.status, 1);
}

#[test]
fn an_empty_baseline_is_called_empty_and_fails() {
    let folder = builds();
    for text in ["", "\u{feff}\r\n"] {
        folder
            .write("old.json", text)
            .run("diff old.json new.co")
            .fails_with("old.json: it is empty");
    }
    folder.write("old.json", folder.run("kernels --json absent").out);
    assert_eq!(
        folder.succeed("diff old.json new.co").err,
        "warning: old.json: it lists no kernels\n"
    );
}
