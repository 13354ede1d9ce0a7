use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::code_object::SymbolTable::{Dynamic, Full};

use crate::project::{MAIN, Project, compiled, expect, long_kernel, using_vgprs};

#[test]
fn a_dead_file_is_skipped_but_its_variables_stay_exported() {
    let Some(project) = Project::with_two_files() else { return };
    let unused = "declare void @nowhere()
        define weak hidden void @unused() { call void @nowhere() ret void }
        @__hip_cuid_1 = addrspace(1) global i8 0";
    project.bitcode("dead", unused);
    assert_eq!(compiled(&project.link("dead main leaf")), ["__hip_cuid_1", "entry"]);
    assert!(project.has_symbol(Dynamic, "__hip_cuid_1") && !project.has_symbol(Full, "unused"));
    assert!(project.refuse("dead main leaf --undefined=unused").contains("nowhere"));
}

#[test]
fn files_with_nothing_live_still_link() {
    let Some(project) = Project::new() else { return };
    project.bitcode("empty", "");
    project.link("empty empty");
    assert!(project.kernels("out").is_empty());
}

#[test]
fn strong_beats_weak_and_else_the_first_wins_across_objects_and_bitcode() {
    let Some(project) = Project::with_two_files() else { return };
    project.bitcode("once", &using_vgprs("linkonce_odr hidden void @leaf()", 66));
    project.bitcode("weak", &using_vgprs("weak hidden void @leaf()", 82));
    project.object("weak.o", &using_vgprs("weak hidden void @leaf()", 98));
    for (files, vgprs) in
        [("once weak", 66), ("weak once leaf", 50), ("weak.o once", 98), ("once weak.o", 66)]
    {
        project.link(&format!("main {files}"));
        assert_eq!(project.figure("entry", "vgprs"), vgprs, "{files}");
    }
    project.bitcode("twin", &using_vgprs("hidden void @leaf()", 50));
    let log = project.refuse("main leaf twin");
    assert!(log.contains("defined in both leaf.hip and twin.hip"), "{log}");
}

#[test]
fn archives_give_only_the_members_that_are_needed() {
    let Some(project) = Project::new() else { return };
    let Some(ar) = gfxlink_testkit::tool("ar") else { return };
    project.bitcode("main", MAIN);
    project.object(
        "leaf",
        "declare hidden void @deep() define hidden void @leaf() { call void @deep() ret void }",
    );
    project.bitcode("deep", &using_vgprs("hidden void @deep()", 66));
    project.bitcode("extra", &using_vgprs("amdgpu_kernel void @extra()", 1));
    expect(project.command(ar).args(["rcS", "libx.a", "extra", "deep", "leaf"]), 0);
    project.link("main -L. -lx");
    assert_eq!((project.kernels("out").len(), project.figure("entry", "vgprs")), (1, 66));
    project.link("main --whole-archive libx.a");
    assert_eq!(project.kernels("out").len(), 2);
}

#[test]
fn aliases_tables_constructors_and_assembly_keep_code_alive() {
    let Some(project) = Project::new() else { return };
    let main = r#"declare hidden void @alias()
        define protected amdgpu_kernel void @entry() {
          call void @alias()
          call void asm sideeffect "s_add_u32 s4, s4, by_assembly@rel32@lo+4", "~{s4}"()
          ret void
        }"#;
    let rest = r#"module asm ".data\0A.quad by_module_assembly\0A.text"
        @alias = hidden alias void (), ptr @by_alias
        @dead_alias = hidden alias void (), ptr @dead
        @table = protected addrspace(1) global ptr @by_table
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @by_list, ptr null }]"#;
    let kept = ["by_alias", "by_assembly", "by_module_assembly", "by_table", "by_list"];
    let define = |name| {
        using_vgprs(
            &format!("linkonce_odr hidden void @{name}()"),
            if name == "by_alias" { 70 } else { 2 },
        )
    };
    project.bitcode("main", main);
    project.bitcode("rest", &[rest, &kept.map(define).concat(), &define("dead")].concat());
    project.link("main rest");
    assert_eq!(project.figure("entry", "vgprs"), 70);
    for name in &kept[1..] {
        assert!(project.has_symbol(Full, name), "{name}");
    }
    assert!(!project.has_symbol(Full, "dead"));
}

#[test]
fn the_whole_program_has_the_inline_definitions_that_only_later_files_or_the_host_use() {
    let Some(project) = Project::with_two_files() else { return };
    project.bitcode("empty", "");
    let variable = r#"@"odd \22one" = linkonce_odr protected addrspace(1) global i32 3"#;
    project.bitcode("library", &(using_vgprs("linkonce_odr hidden void @leaf()", 66) + variable));
    project.link("empty library main --whole-program=always");
    assert_eq!(project.figure("entry", "vgprs"), 66);
    assert!(project.has_symbol(Dynamic, "odd \"one"));
}

#[test]
fn the_constructors_of_all_files_run_once_from_one_kernel() {
    let Some(project) = Project::new() else { return };
    for name in ["a", "b"] {
        let constructor = "@object = internal addrspace(1) global i32 0
            @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @construct, ptr null }]
            define internal void @construct() { store volatile i32 7, ptr addrspace(1) @object ret void }";
        project.bitcode(name, &(long_kernel(name, 1) + constructor));
    }
    for partition in ["auto", "kernel", "file"] {
        project.link(&format!("a b --partition={partition}"));
        assert_eq!(project.kernels("out").len(), 3);
        let out = project.read("out");
        let out = CodeObject::parse(&out).unwrap();
        assert_eq!(out.section_named(".init_array").map(|list| list.data.len()), Some(16));
    }
}

#[test]
fn a_constructor_that_is_a_kernel_already_is_not_run_again() {
    let Some(project) = Project::new() else { return };
    let ir = r#"@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
        define internal amdgpu_kernel void @start() "device-init" { store volatile i32 7, ptr addrspace(1) null ret void }"#;
    project.bitcode("hip", ir);
    project.link("hip");
    assert_eq!(project.kernels("out").len(), 1);
    assert!(!project.out_has("amdgcn.device.init"));
}

#[test]
fn the_largest_common_definition_counts_even_in_an_otherwise_dead_file() {
    let Some(project) = Project::new() else { return };
    for size in [16, 1600] {
        let ir = format!("@buffer = common addrspace(1) global [{size} x i8] zeroinitializer");
        project.bitcode(&size.to_string(), &ir);
    }
    project.link("16 1600");
    let out = project.read("out");
    let symbols = CodeObject::parse(&out).unwrap().symbols(Dynamic).unwrap();
    assert_eq!(symbols.iter().find(|symbol| symbol.name == b"buffer").unwrap().size, 1600);
}

#[test]
fn a_strong_definition_in_a_group_may_repeat() {
    let Some(project) = Project::with_two_files() else { return };
    for (name, vgprs) in [("first", 66), ("second", 82)] {
        let leaf = using_vgprs("hidden void @leaf() comdat", vgprs);
        project.bitcode(name, &format!("$leaf = comdat any {leaf}"));
    }
    project.link("main first second");
    assert_eq!(project.figure("entry", "vgprs"), 66);
    assert!(project.refuse("main first leaf").contains("defined in both"));
}

#[test]
fn an_archive_member_is_chosen_for_what_its_assembly_defines() {
    let Some(project) = Project::new() else { return };
    let Some(ar) = gfxlink_testkit::tool("ar") else { return };
    let main = "@word = external addrspace(1) global i32
        define amdgpu_kernel void @entry() { store i32 1, ptr addrspace(1) @word ret void }";
    project.bitcode("main", main);
    project.bitcode("data", r#"module asm ".data\0A.globl word\0Aword: .long 5\0A.text""#);
    expect(project.command(ar).args(["rcS", "libx.a", "data"]), 0);
    project.link("main libx.a");
    assert!(project.has_symbol(Dynamic, "word"));
}

#[test]
fn a_version_script_may_name_a_descriptor_but_not_a_misspelt_kernel() {
    let Some(project) = Project::with_two_files() else { return };
    project.write("list", "{ global: entry; entry.kd; local: *; };");
    project.link("main leaf --version-script list --no-undefined-version --fatal-warnings");
    project.write("list", "{ global: entyr.kd; local: *; };");
    assert!(
        project
            .refuse("main leaf --version-script list --no-undefined-version")
            .contains("`entyr.kd`")
    );
}
