//! Clang calls the linker, and `gfxlink flags` tells it to.

use std::fs;

use crate::project::{GFXLINK, Project, TARGET, expect};

/// What `gfxlink flags` prints: the flags, and its notes.
fn flags(project: &Project, words: &[&str]) -> (String, String) {
    let done = project.command(GFXLINK).arg("flags").args(words).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    (String::from_utf8(done.stdout).unwrap(), String::from_utf8(done.stderr).unwrap())
}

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
        let (flags, _) = flags(&project, &["--old-driver"]);
        let folder = project.path(flags.trim().strip_prefix("-B").unwrap());
        assert_eq!(folder.join("lld").canonicalize().unwrap(), fs::canonicalize(GFXLINK).unwrap());
        assert!(folder.starts_with(project.path("data")) && !folder.join("ld.lld").exists());
    }
    project.write("lld", "a real linker");
    expect(project.command(GFXLINK).args(["flags", "--old-driver", "--dir=."]), 1);
    assert_eq!(project.read("lld"), b"a real linker");
}

#[test]
fn flags_names_each_file_when_it_makes_it() {
    let Some(project) = Project::new() else { return };
    let (include, notes) = flags(&project, &["--cmake", "--dir=made"]);
    let folder = project.path("made").canonicalize().unwrap();
    assert_eq!(include, format!("{}/gfxlink.cmake\n", folder.display()));
    for path in fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path()).chain([folder]) {
        assert!(notes.contains(&format!("note: made {}, ", path.display())), "{notes}");
    }
    assert_eq!(flags(&project, &["--cmake", "--dir=made"]), (include, String::new()));

    project.write("gfxlink.cmake", "the user's own");
    expect(project.command(GFXLINK).args(["flags", "--cmake", "--dir=."]), 1);
    assert_eq!(project.read("gfxlink.cmake"), b"the user's own");
}

#[test]
fn a_shell_reads_the_flags_back_whatever_the_folders_name() {
    let Some(project) = Project::new() else { return };
    let name = "it's $HOME; a b";
    let (flags, _) = flags(&project, &["--old-driver", "--dir", name]);
    let words = expect(project.command("sh").args(["-c", &format!("printf '%s|' {flags}")]), 0);
    assert_eq!(words, format!("-B{}|", project.path(name).canonicalize().unwrap().display()));
}

#[test]
fn each_clang_gets_the_flags_of_its_default_driver() {
    let Some(project) = Project::new() else { return };
    let clang = |version: u32| {
        let body = format!("echo 'AMD clang version {version}.0.0git'");
        format!("--clang={}", project.script("clang", &body))
    };
    for (version, start) in [(19, "-B"), (22, "-B"), (23, "-Xoffload-compiler --ld-path=")] {
        assert!(flags(&project, &[&clang(version)]).0.starts_with(start), "{version}");
    }
    let (new, _) = flags(&project, &[&clang(22), "--new-driver"]);
    assert!(new.starts_with("-Xlinker --device-compiler=--ld-path="));
    let refusal =
        |version, flag| expect(project.command(GFXLINK).args(["flags", &clang(version), flag]), 1);
    assert!(refusal(19, "--new-driver").contains("use the old driver"));
    assert!(refusal(22, "--objects").contains("no resource records"));
}

#[test]
fn the_flags_for_objects_give_the_size_of_the_kernels_static_lds() {
    let Some(project) = Project::new() else { return };
    let mut flags = project.command(GFXLINK);
    let flags = flags
        .args(["flags", "--objects", "--json", "--clang"])
        .arg(&project.clang)
        .output()
        .unwrap();
    let flags: serde_json::Value = serde_json::from_slice(&flags.stdout).unwrap();
    project.write(
        "size.hip",
        "__attribute__((device)) unsigned size() { return __builtin_amdgcn_groupstaticsize(); }",
    );
    project.write(
        "main.hip",
        "__attribute__((device)) unsigned size();
         __attribute__((global)) void k(int *p) {
             __attribute__((shared)) volatile int tile[777]; tile[*p] = 1; *p = size() + tile[p[1]]; }",
    );
    for name in ["main", "size"] {
        let mut clang = project.command(&project.clang);
        clang.args(flags["compile"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()));
        clang.args([
            "--no-default-config",
            "--offload-arch=gfx90a",
            "-nogpulib",
            "-nogpuinc",
            "-fgpu-rdc",
            "-O2",
        ]);
        clang.args([
            "--offload-device-only",
            "--no-gpu-bundle-output",
            "-c",
            &format!("{name}.hip"),
            "-o",
            name,
        ]);
        expect(&mut clang, 0);
    }
    assert!(project.read("size").starts_with(b"\x7fELF"));
    project.link("main size");
    assert_eq!(project.figure("_Z1kPi", "lds"), 3108);
    if let Some(code) = project.code(&["--disassemble-symbols=_Z4sizev"]) {
        assert!(code.contains("0xc24"), "{code}");
    }
}

#[test]
fn run_by_hand_it_takes_the_clang_of_the_bitcodes_version_before_a_newer_one() {
    let Some(project) = Project::with_two_files() else { return };
    project.script("clang-99", "exit 1");
    let path = std::env::join_paths([&project.path(""), project.clang.parent().unwrap()]).unwrap();
    let mut linker = project.command(GFXLINK);
    linker.args(["link", "-shared", "-plugin-opt=mcpu=gfx90a", "main", "leaf", "-o", "out"]);
    expect(linker.env("PATH", &path), 0);
    let flags = expect(project.command(GFXLINK).arg("flags").env("PATH", &path), 0);
    assert!(flags.contains("--ld-path"), "{flags}");
}
