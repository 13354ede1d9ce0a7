use std::fs;
use std::process::Stdio;

use crate::project::{GFXLINK, Project, compiled, expect, using_vgprs};

fn cache_state(project: &Project, words: &[&str]) -> serde_json::Value {
    let json = expect(project.command(GFXLINK).args(["cache", "--json"]).args(words), 0);
    serde_json::from_str(&json).unwrap()
}

#[test]
fn only_what_changed_is_compiled_again_and_the_bytes_are_a_cold_links() {
    let Some(project) = Project::with_two_files() else { return };
    assert_eq!(compiled(&project.link("main leaf")), ["leaf", "main"]);
    fs::rename(project.path("leaf"), project.path("moved.o")).unwrap();
    assert!(compiled(&project.link("main moved.o")).is_empty());

    project.bitcode("leaf", &using_vgprs("hidden void @leaf()", 70));
    let log = project.link("main leaf");
    assert!(compiled(&log) == ["leaf"] && log.contains("new or changed"), "{log}");
    assert_eq!(project.figure("entry", "vgprs"), 70);
    let warm = project.read("out");
    assert_eq!(compiled(&project.link("main leaf --no-cache --threads=1")), ["leaf", "main"]);
    assert!(warm == project.read("out"));
    project.assert_no_temporaries();
}

#[test]
fn every_option_that_changes_code_is_in_the_key() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf");
    let from_file = "-mllvm -forceattrs-csv-path=attributes.csv";
    for (option, attributes) in [
        ("-plugin-opt=O1", ""),
        ("-plugin-opt=-mattr=+xnack", ""),
        (from_file, "leaf,cold"),
        (from_file, "leaf,minsize"),
    ] {
        project.write("attributes.csv", attributes);
        let log = project.link(&format!("main leaf {option}"));
        assert!(compiled(&log).len() == 2 && log.contains("the options changed"), "{log}");
    }
    assert!(
        compiled(&project.link("main leaf -plugin-opt=-amdgpu-internalize-symbols")).is_empty()
    );
}

#[test]
fn another_compiler_under_the_same_name_misses() {
    let Some(project) = Project::with_two_files() else { return };
    for edition in ["first", "second"] {
        let body = format!("# {edition}\nexec '{}' \"$@\"", project.clang.display());
        let words = format!("main leaf --clang={}", project.script("cc", &body));
        assert_eq!(compiled(&project.link(&words)).len(), 2);
        assert!(compiled(&project.link(&words)).is_empty());
    }
}

#[test]
fn damaged_entries_are_rebuilt() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf");
    let good = project.read("out");
    for entry in fs::read_dir(project.path("cache/gfxlink/v1")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(compiled(&project.link("main leaf")).len(), 2);
    assert!(good == project.read("out"));
    assert!(compiled(&project.link("main leaf")).is_empty());
}

#[test]
fn links_at_once_agree_even_while_each_evicts() {
    let Some(project) = Project::with_two_files() else { return };
    let start = |number| {
        let mut linker = project.linker(&format!("main leaf -o out{number}"));
        linker
            .env("GFXLINK_CACHE_SIZE", "3 kB")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in [0, 1, 2].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert!(
        project.read("out0") == project.read("out1")
            && project.read("out1") == project.read("out2")
    );
    assert!(cache_state(&project, &[])["size"].as_u64().unwrap() <= 3000);
}

#[test]
fn the_command_shows_and_clears_it() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf --cache-dir=here");
    assert_eq!(cache_state(&project, &[])["entries"], 0);
    let full = cache_state(&project, &["--cache-dir=here"]);
    assert!(full["entries"].as_u64().unwrap() >= 2);
    let cleared = cache_state(&project, &["clear", "--cache-dir=here"]);
    assert_eq!((&cleared["freed"], &cleared["size"]), (&full["size"], &0.into()));
    assert_eq!(compiled(&project.link("main leaf --cache-dir=here")).len(), 2);
    let log = expect(project.command(GFXLINK).arg("cache").env("GFXLINK_CACHE_SIZE", "big"), 2);
    assert!(log.contains("GFXLINK_CACHE_SIZE"), "{log}");
}

#[test]
fn a_cache_that_cannot_be_written_is_one_warning() {
    let Some(project) = Project::with_two_files() else { return };
    let log = project.link("main leaf --cache-dir=main/below");
    assert_eq!(log.matches("warning: ").count(), 1, "{log}");
}

#[test]
fn an_edit_to_a_large_file_recompiles_only_its_part() {
    let Some(project) = Project::new() else { return };
    let long_kernel = |name: &str, value: u32| {
        let stores = format!("store volatile i32 {value}, ptr addrspace(1) @sink\n").repeat(1600);
        let to_lds = "store volatile i8 0, ptr addrspace(3) @tile";
        format!("define protected amdgpu_kernel void @{name}() {{\n{stores}{to_lds} ret void }}\n")
    };
    let sink = "@sink = protected addrspace(1) global i32 0
        @tile = internal addrspace(3) global [48 x i8] poison
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @first, ptr null }]
        define internal void @first() { store volatile i32 0, ptr addrspace(1) @sink ret void }\n";
    let link_with = |value| {
        project.bitcode("large", &[sink, &long_kernel("a", 1), &long_kernel("b", value)].concat());
        project.link("large other -plugin-opt=O0")
    };
    project.bitcode("other", "");
    assert_eq!(compiled(&link_with(2)), ["large", "large"]);
    assert_eq!(compiled(&link_with(3)), ["large"]);
    // The third kernel runs the constructor.
    assert_eq!(project.kernels("out").len(), 3);
    assert_eq!([project.figure("a", "lds"), project.figure("b", "lds")], [48, 48]);
}

#[test]
fn the_drivers_override_variable_does_not_reach_the_code() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf --no-cache");
    let plain = project.read("out");
    expect(project.linker("main leaf").env("CCC_OVERRIDE_OPTIONS", "#O0"), 0);
    assert!(plain == project.read("out"));
}

#[test]
fn assembly_that_reads_a_file_is_never_stale() {
    let Some(project) = Project::with_two_files() else { return };
    let outside = r#"module asm ".section .rodata" module asm ".incbin \22data\22""#;
    let inside = r#"define protected amdgpu_kernel void @k() {
        call void asm sideeffect ".INCLUDE \22more.s\22", ""() ret void }"#;
    project.bitcode("outside", outside);
    project.bitcode("inside", inside);
    let modes = ["", "", "--launcher=env", "--whole-program=always", "--whole-program=always"];
    for (round, mode) in modes.iter().enumerate() {
        let [data, text] = ["data", "text"].map(|what| format!("{what} in round {round}."));
        project.write("data", &data);
        project.write("more.s", format!(".ascii \"{text}\"\n"));
        let log = project.link(&format!("main leaf outside inside {mode}"));
        let out = String::from_utf8_lossy(&project.read("out")).into_owned();
        assert!(out.contains(&data) && out.contains(&text), "{log}");
        assert!(round != 1 || compiled(&log) == ["inside", "outside"], "{log}");
    }
}

#[test]
fn why_reuses_the_objects_of_a_link_with_target_features() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf -plugin-opt=-mattr=-xnack,+sramecc");
    for name in ["main", "leaf"] {
        let entry = ("hip-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", &*project.read(name));
        project.write(&format!("{name}.o"), gfxlink_testkit::bundle(&[entry]));
    }
    let mut why = project.command(GFXLINK);
    why.args(["why", "entry", "main.o", "leaf.o", "--", "--verbose", "--clang"]);
    let log = expect(why.arg(&project.clang), 0);
    assert!(compiled(&log).is_empty() && log.contains("on gfx90a:sramecc+:xnack-"), "{log}");
}
