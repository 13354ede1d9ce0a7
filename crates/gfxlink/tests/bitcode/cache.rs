use std::fs;
use std::process::Stdio;

use crate::project::{GFXLINK, Project, TARGET, compiled, expect, long_kernel, using_vgprs};

fn cache_state(project: &Project, words: &[&str]) -> serde_json::Value {
    let json = expect(project.command(GFXLINK).args(["cache", "--json"]).args(words), 0);
    serde_json::from_str(&json).unwrap()
}

#[test]
fn only_what_changed_is_compiled_again_and_the_bytes_are_a_cold_links() {
    let Some(project) = Project::with_two_units() else { return };
    assert_eq!(compiled(&project.link("main leaf other")), ["apart", "entry"]);
    fs::rename(project.path("leaf"), project.path("moved.o")).unwrap();
    assert!(compiled(&project.link("main moved.o other")).is_empty());

    project.bitcode("leaf", &using_vgprs("hidden void @leaf()", 70));
    let log = project.link("main leaf other");
    assert!(compiled(&log) == ["entry"] && log.contains(": `leaf` changed"), "{log}");
    assert_eq!(project.figure("entry", "vgprs"), 70);
    let warm = project.read("out");
    assert_eq!(compiled(&project.link("main leaf other --no-cache --threads=1")).len(), 2);
    assert!(warm == project.read("out"));
    project.assert_no_temporaries();

    let state = cache_state(&project, &[]);
    assert_eq!([&state["hits"], &state["misses"]], [3, 3]);
    assert!(state["seconds_saved"].as_f64().unwrap() > 0.0);
}

#[test]
fn every_option_that_changes_code_is_in_the_key() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf");
    let from_file = "-mllvm -forceattrs-csv-path=attributes.csv";
    for (option, attributes) in [
        ("-plugin-opt=O1", ""),
        ("--lto-CGO1", ""),
        ("--lto-newpm-passes=default<O1>", ""),
        ("-plugin-opt=-mattr=+xnack", ""),
        (from_file, "leaf,cold"),
        (from_file, "leaf,minsize"),
    ] {
        project.write("attributes.csv", attributes);
        let log = project.link(&format!("main leaf {option}"));
        assert!(compiled(&log) == ["entry"] && log.contains("the options changed"), "{log}");
    }
    assert!(
        compiled(&project.link("main leaf -plugin-opt=-amdgpu-internalize-symbols")).is_empty()
    );
}

#[test]
fn another_clang_or_lld_under_the_same_name_misses() {
    let Some(project) = Project::with_two_files() else { return };
    for (option, program) in [("--clang", &project.clang), ("--lld", &project.lld)] {
        for edition in ["first", "second"] {
            let body = format!("# {edition}\nexec '{}' \"$@\"", program.display());
            let words = format!("main leaf {option}={}", project.script("wrapper", &body));
            assert_eq!(compiled(&project.link(&words)), ["entry"]);
            assert!(compiled(&project.link(&words)).is_empty());
        }
    }
}

#[test]
fn damaged_entries_are_rebuilt() {
    let Some(project) = Project::with_two_units() else { return };
    project.link("main leaf other");
    let good = project.read("out");
    for entry in fs::read_dir(project.path("cache/gfxlink/v1")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(compiled(&project.link("main leaf other")).len(), 2);
    assert!(good == project.read("out"));
    assert!(compiled(&project.link("main leaf other")).is_empty());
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
    assert_eq!(compiled(&project.link("main leaf --cache-dir=here")), ["entry"]);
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
fn editing_adding_or_removing_a_kernel_leaves_the_others_of_its_file_alone() {
    let Some(project) = Project::new() else { return };
    // The edit brings a type, an attribute group and metadata, which renumber the rest of the file.
    let edited = r#"%new = type { i8, i32 }
        define protected amdgpu_kernel void @a(ptr %p) "new"="1" {
          store %new zeroinitializer, ptr %p, !nontemporal !{i32 1} ret void }"#;
    let others = [long_kernel("b", 2), long_kernel("c", 3)].concat();
    let link_with = |first: &str| {
        project.bitcode("many", &[first, &others].concat());
        project.link("many")
    };
    assert_eq!(compiled(&link_with(&long_kernel("a", 1))), ["a", "b", "c"]);
    assert_eq!(compiled(&link_with(edited)), ["a"]);
    let log = link_with(&(long_kernel("added", 4) + edited));
    assert!(compiled(&log) == ["added"] && log.contains("`added` is new"), "{log}");
    assert!(compiled(&link_with("")).is_empty());
}

#[test]
fn with_debug_information_an_edit_costs_the_kernels_whose_lines_change() {
    let Some(project) = Project::new() else { return };
    let link_with = |last: u32| {
        let kernel =
            |(name, value)| format!("kernel void {name}(global int *p) {{ *p = {value}; }}\n");
        project.write("two.cl", [("first", 1), ("last", last)].map(kernel).concat());
        let mut clang = project.command(&project.clang);
        expect(clang.args(TARGET).args(["-O2", "-g", "-gdwarf-5", "-flto", "-c", "two.cl"]), 0);
        project.link("two.o --partition=kernel")
    };
    assert!(compiled(&link_with(2)).contains(&"first"));
    let log = link_with(3);
    assert!(compiled(&log).contains(&"last") && !compiled(&log).contains(&"first"), "{log}");
    let warm = project.read("out");
    assert!(project.out_has(".debug_line"));
    project.link("two.o --partition=kernel --no-cache");
    assert!(warm == project.read("out"));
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
        let log = project.link(&format!("main leaf outside inside --partition=kernel {mode}"));
        let out = String::from_utf8_lossy(&project.read("out")).into_owned();
        assert!(out.contains(&data) && out.contains(&text), "{log}");
        assert!(round != 1 || compiled(&log) == ["k", "the assembly"], "{log}");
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
