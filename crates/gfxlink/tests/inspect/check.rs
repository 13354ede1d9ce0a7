use std::process::Stdio;

use gfxlink_testkit::objects::{Function, Object};
use gfxlink_testkit::sample;

use crate::folder::Folder;

#[test]
fn what_gfxlink_links_is_sound() {
    let folder = Folder::new();
    folder.link(
        "a.co",
        [
            Function::kernel("k").sgprs(32).calls("f"),
            Function::new("f").sgprs(32).vgprs(90).agprs(9).stack(64).flags(4),
        ],
    );
    folder
        .succeed("check a.co")
        .shows(&["Checked 1 kernel in 1 code object: 0 errors, 0 warnings."]);
}

#[test]
fn a_finding_names_its_rule_kernel_and_place() {
    let mut code = sample("containers/gfx900.co");
    code[0xb81] = 0;
    let folder = Folder::new();
    let run = folder.write("a.co", code).run("check a.co");
    let sizes = "its metadata has 384 bytes of LDS and its descriptor 128";
    let first = format!(
        "error[descriptor-too-small]: kernel `blend`: {sizes}, so a launch through HSA gets too little"
    );
    run.shows(&[&first, "in a.co (gfx900)"]);
    assert_eq!(run.status, 1);
    assert_eq!(
        folder.run("check --json a.co").column("findings", "rule"),
        ["descriptor-too-small"]
    );
    folder.succeed("check a.co --allow descriptor-too-small");
}

#[test]
fn a_budget_decides_the_exit_status() {
    let folder = Folder::new();
    folder.link("a.co", [Function::kernel("gemm").vgprs(128)]);
    let check = |entry: &str| {
        folder
            .write("b.toml", format!("[[budget]]\n{entry}"))
            .run("check a.co --budget b.toml --json")
    };
    assert_eq!(check("min_occupancy = 4\nmax_spills = 0").status, 0);
    for (entry, rule) in
        [("min_occupancy = 5", "budget"), ("kernel = 'gem'\nmax_lds = 0", "budget-unmatched")]
    {
        let run = check(entry);
        assert_eq!((run.status, run.column("findings", "rule")), (1, vec![rule.into()]));
    }
    check("max_waves = 1").fails_with("b.toml: line 2: unknown field `max_waves`");
}

#[test]
fn a_closed_pipe_does_not_hide_a_finding() {
    let folder = Folder::new();
    folder.link("a.co", [Function::kernel("k")]).write("b.toml", "[[budget]]\nmax_vgprs = 1");
    let (_, closed) = std::io::pipe().unwrap();
    let status = folder.gfxlink("check a.co --budget b.toml").stdout(Stdio::from(closed)).status();
    assert_eq!(status.unwrap().code(), Some(1));
}

#[test]
fn a_mistyped_rule_is_refused_with_the_nearest_name() {
    let folder = Folder::new();
    let run =
        folder.link("a.co", [Function::kernel("k")]).run("check a.co --allow stripped,lds-limt");
    assert!(run.status == 2 && run.err.contains("'lds-limit'"), "{run:?}");
}

#[test]
fn a_budget_for_several_targets_can_be_checked_on_one() {
    let folder = Folder::new();
    for (gpu, name) in [("gfx900", "plain"), ("gfx90a", "matrix")] {
        folder.write(
            &format!("{gpu}.o"),
            Object::new(gpu).with(Function::kernel(name)).finished().bytes(),
        );
    }
    for (entry, chosen, expected) in [
        ("target = 'gfx90a'\nmax_vgprs = 0", "gfx900", None),
        ("target = 'gfx90a'\nmax_vgprs = 0", "gfx90a", Some("budget")),
        ("target = ['gfx900', 'gfx11*']\nmax_lds = 0", "gfx900", None),
        ("target = ['gfx900', 'gfx11*']\nmax_lds = 0", "gfx900,gfx1100", Some("budget-unmatched")),
        ("target = 'gfx900:xnack+'\nmax_lds = 0", "gfx900:xnack-,gfx90a", None),
        ("target = 'gfx90a'\nkernel = 'gone'\nmax_lds = 0", "gfx900", None),
        ("kernel = 'matrix'\nmax_vgprs = 0", "gfx900", None),
        ("kernel = 'gone'\nmax_lds = 0", "gfx900", Some("budget-unmatched")),
        ("target = 'gfx9a0'\nmax_lds = 0", "gfx900", Some("budget-unmatched")),
    ] {
        folder.write("b.toml", format!("[[budget]]\n{entry}"));
        let run = folder
            .run(&format!("check gfx900.o gfx90a.o --budget b.toml --json --target {chosen}"));
        assert_eq!(run.column("findings", "rule"), expected.as_slice(), "{entry} on {chosen}");
    }
}
