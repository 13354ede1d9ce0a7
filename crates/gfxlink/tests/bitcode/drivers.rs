//! Clang calls the linker, and `gfxlink flags` tells it to.

use std::fs;

use crate::project::{GFXLINK, Project, TARGET, expect};

#[test]
fn opencl_and_c_link_through_the_calling_clang() {
    let Some(project) = Project::new() else { return };
    project.write(
        "main.cl",
        "int twice(int); kernel void entry(global int *out) { *out = twice(*out); }",
    );
    project.write("twice.c", "int twice(int x) { return 2 * x; }");
    project.write("lone.cl", "kernel void entry(global int *out) { *out = 1; }");
    for words in ["-flto main.cl twice.c", "-flto -g main.cl twice.c", "-flto lone.cl", "lone.cl"] {
        let mut clang = project.command(&project.clang);
        clang.args(TARGET).args(["-O2", "-o", "out"]).args(words.split(' '));
        // With no clang on the path, only the parent can be the compiler.
        clang.arg(format!("--ld-path={}", env!("CARGO_BIN_EXE_ld-gfxlink"))).env("PATH", "");
        assert_eq!(expect(&mut clang, 0), "");
        assert_eq!(project.kernels("out").len(), 1);
    }
}

#[test]
fn the_old_drivers_folder_has_lld_and_no_ld_lld() {
    let Some(project) = Project::new() else { return };
    for _ in 0..2 {
        let flags = expect(project.command(GFXLINK).args(["flags", "--old-driver"]), 0);
        let folder = project.path(flags.trim().strip_prefix("-B").unwrap());
        assert_eq!(folder.join("lld").canonicalize().unwrap(), fs::canonicalize(GFXLINK).unwrap());
        assert!(folder.starts_with(project.path("data")) && !folder.join("ld.lld").exists());
    }
    project.write("lld", "a real linker");
    expect(project.command(GFXLINK).args(["flags", "--old-driver", "--dir=."]), 1);
    assert_eq!(project.read("lld"), b"a real linker");
}

#[test]
fn a_shell_reads_the_flags_back_whatever_the_folders_name() {
    let Some(project) = Project::new() else { return };
    let name = "it's $HOME; a b";
    let flags = expect(project.command(GFXLINK).args(["flags", "--old-driver", "--dir", name]), 0);
    let words = expect(project.command("sh").args(["-c", &format!("printf '%s|' {flags}")]), 0);
    assert_eq!(words, format!("-B{}|", project.path(name).canonicalize().unwrap().display()));
}

#[test]
fn each_clang_gets_the_flags_of_its_default_driver() {
    let Some(project) = Project::new() else { return };
    let flags = |version: u32, words: &[&str], code| {
        let clang = project.script("clang", &format!("echo 'AMD clang version {version}.0.0git'"));
        expect(project.command(GFXLINK).args(["flags", "--clang", &clang]).args(words), code)
    };
    for (version, start) in [(19, "-B"), (22, "-B"), (23, "-Xoffload-compiler --ld-path=")] {
        assert!(flags(version, &[], 0).starts_with(start), "{version}");
    }
    assert!(flags(22, &["--new-driver"], 0).starts_with("-Xlinker --device-compiler=--ld-path="));
    assert!(flags(19, &["--new-driver"], 1).contains("use the old driver"));
    assert!(flags(22, &["--objects"], 1).contains("no resource records"));
}
