//! What separate objects get wrong or cannot express, and LTO builds.

use crate::project::{GFXLINK, MAIN, Project, TARGET, compiled, expect, kernel, using_vgprs};

#[test]
fn the_size_of_static_lds_is_the_kernels_and_not_the_files() {
    let Some(project) = Project::new() else { return };
    let Some(objdump) = gfxlink_testkit::tool("llvm-objdump-22") else { return };
    let main = "@tile = internal addrspace(3) global [4656 x i8] poison
        declare hidden i32 @size()
        define protected amdgpu_kernel void @entry() {
          %size = call i32 @size()
          store volatile i32 %size, ptr addrspace(3) @tile
          ret void
        }";
    project.bitcode("main", main);
    project.bitcode("size", "define hidden i32 @size() { %size = call i32 @llvm.amdgcn.groupstaticsize() ret i32 %size }");
    project.link("main size --partition=file");
    assert_eq!(project.figure("entry", "lds"), 0x1230);
    let code = expect(project.command(objdump).args(["--disassemble-symbols=size", "out"]), 0);
    assert!(code.contains("0x1230"), "{code}");
}

#[test]
fn a_store_at_the_end_of_static_lds_is_seen_through_a_dynamic_array() {
    let Some(project) = Project::with_two_files() else { return };
    let Some(objdump) = gfxlink_testkit::tool("llvm-objdump-22") else { return };
    let both = "@dynamic = external hidden addrspace(3) global [0 x i32], align 16
        define protected amdgpu_kernel void @both(ptr addrspace(1) %out) {
          store i32 11, ptr addrspace(3) @dynamic
          %size = call i32 @llvm.amdgcn.groupstaticsize()
          %end = inttoptr i32 %size to ptr addrspace(3)
          store i32 22, ptr addrspace(3) %end
          %value = load i32, ptr addrspace(3) @dynamic
          store i32 %value, ptr addrspace(1) %out
          ret void
        }";
    project.bitcode("both", both);
    for level in ["O0", "O3"] {
        project.link(&format!("both main leaf --partition=file -plugin-opt={level}"));
        let code = expect(project.command(&objdump).args(["--disassemble-symbols=both", "out"]), 0);
        assert!(code.contains("ds_read_b32"), "{code}");
    }
}

#[test]
fn a_files_local_lds_variables_are_paid_for_one_by_one() {
    let Some(project) = Project::new() else { return };
    let user = |name: &str| {
        let store = format!("store volatile i8 0, ptr addrspace(3) @{name}.tile");
        let twice =
            ["1", "2"].map(|n| format!("define hidden void @{name}{n}() {{ {store} ret void }}\n"));
        format!(
            "@{name}.tile = internal addrspace(3) global [40000 x i8] poison\n{}",
            twice.concat()
        )
    };
    let kernel = |name: &str| {
        format!(
            "declare hidden void @{name}1() declare hidden void @{name}2()
            define protected amdgpu_kernel void @{name}() {{ call void @{name}1() call void @{name}2() ret void }}\n"
        )
    };
    project.bitcode("tiles", &["a", "b"].map(user).concat());
    project.bitcode("main", &["a", "b"].map(kernel).concat());
    for partition in ["auto", "file"] {
        project.link(&format!("main tiles --partition={partition}"));
        assert_eq!([project.figure("a", "lds"), project.figure("b", "lds")], [40000, 40000]);
    }
}

fn opencl_with_printf(project: &Project, flags: &[&str]) {
    let declare = "int printf(__constant const char *, ...); void other(int);";
    project.write(
        "a.cl",
        format!(r#"{declare} kernel void entry(int x) {{ printf("one %d", x); other(x); }}"#),
    );
    project.write("b.cl", format!(r#"{declare} void other(int x) {{ printf("two %d", x); }}"#));
    project.write("c.cl", "__global char *__printf_alloc(unsigned size) { return *(__global char *volatile __global *)8; }");
    let mut clang = project.command(&project.clang);
    clang.args(TARGET).args(flags).args([
        "-cl-std=CL2.0",
        "-O2",
        "-fvisibility=default",
        "-c",
        "a.cl",
        "b.cl",
        "c.cl",
    ]);
    expect(&mut clang, 0);
}

#[test]
fn the_printf_formats_of_all_files_get_numbers_of_their_own() {
    let Some(project) = Project::new() else { return };
    opencl_with_printf(&project, &["-flto"]);
    for partition in ["auto", "kernel", "file"] {
        assert!(!project.link(&format!("a.o b.o c.o --partition={partition}")).contains("warning"));
        let out = String::from_utf8_lossy(&project.read("out")).into_owned();
        // The optimiser copies calls, and each copy gets a number.
        let before = out.split(":1:4:").collect::<Vec<_>>();
        let numbers: Vec<_> =
            before[..before.len() - 1].iter().map(|it| it.chars().last()).collect();
        let distinct: std::collections::HashSet<_> = numbers.iter().collect();
        assert!(
            out.contains(":1:4:one %d")
                && out.contains(":1:4:two %d")
                && distinct.len() == numbers.len()
        );
    }
}

#[test]
fn what_only_inlining_makes_linkable_is_compiled_together_with_a_warning_and_cached() {
    let Some(project) = Project::new() else { return };
    let body = "%on = call i1 @is_tracing() br i1 %on, label %trace, label %end
        trace: call void @trace() br label %end end:";
    project.bitcode(
        "main",
        &("declare hidden i1 @is_tracing() declare void @trace()".to_owned()
            + &kernel("entry", 64, body)),
    );
    project.bitcode("off", "define hidden i1 @is_tracing() { ret i1 false }");
    assert!(!project.link("main off").contains("warning"));

    assert!(project.refuse("main off --partition=file").contains("`trace`"));
    let log = project.link("main off --partition=file --whole-program=auto");
    let warning = log.lines().find(|line| line.starts_with("warning")).unwrap();
    assert!(warning.contains("whole") && warning.contains("`trace`"), "{log}");
    let again = project.link("main off --partition=file --whole-program=auto");
    assert!(again.contains(warning) && compiled(&again).is_empty(), "{again}");
}

#[test]
fn formats_that_are_numbered_already_are_not_merged() {
    let Some(project) = Project::new() else { return };
    opencl_with_printf(&project, &["-emit-llvm"]);
    for mode in ["auto", "always"] {
        assert!(
            project.refuse(&format!("a.bc b.bc c.bc --whole-program={mode}")).contains("printf")
        );
    }
}

#[test]
fn always_makes_one_unit_and_a_closed_unit_needs_no_object_linking() {
    let Some(project) = Project::with_two_units() else { return };
    let log = project.link("main leaf other --whole-program=always");
    assert!(compiled(&log).len() == 1 && !log.contains("warning"), "{log}");
    assert!(!project.has_symbol(gfxlink_abi::code_object::SymbolTable::Full, "leaf"));
    assert_eq!(project.figure("entry", "vgprs"), 50);

    project.bitcode("lone", "define protected amdgpu_kernel void @entry() { ret void }");
    let strict =
        project.script("strict", r#"case "$*" in *object-linking*) exit 1;; esac; exec "$@""#);
    project.link(&format!("lone --launcher={strict}"));
}

#[test]
fn bitcode_for_another_target_is_refused() {
    let Some(project) = Project::with_two_files() else { return };
    project.bitcode("newer", r#"define hidden void @leaf() "target-cpu"="gfx1100" { ret void }"#);
    let log = project.refuse("main newer");
    assert!(log.contains("newer.hip") && log.contains("gfx1100"), "{log}");
    project.write("host.c", "void leaf(void) {}");
    expect(
        project.command(&project.clang).args(["--no-default-config", "-flto", "-c", "host.c"]),
        0,
    );
    assert!(project.refuse("main host.o").contains("host.o: this bitcode is not for amdgcn"));
}

#[test]
fn the_fallback_does_not_hide_a_kernel_that_cannot_launch() {
    let Some(project) = Project::with_two_files() else { return };
    let greedy =
        r#"define hidden void @leaf() { call void asm sideeffect "", "~{v99},~{a59}"() ret void }"#;
    project.bitcode("greedy", greedy);
    let log = project.refuse("main greedy --whole-program=auto");
    assert!(log.contains("`entry` needs 160 VGPRs"), "{log}");
}

#[test]
fn a_call_between_wave_sizes_is_refused_in_every_mode() {
    let Some(project) = Project::new() else { return };
    let cpu = r#""target-cpu"="gfx1100""#;
    project.bitcode("main", &MAIN.replace("@entry()", &format!("@entry() {cpu}")));
    let wide = format!(r#"{cpu} "target-features"="+wavefrontsize64""#);
    project.bitcode("leaf", &format!("define hidden void @leaf() {wide} {{ ret void }}"));
    for mode in ["never", "auto", "always"] {
        let log =
            project.refuse(&format!("main leaf -plugin-opt=mcpu=gfx1100 --whole-program={mode}"));
        assert!(log.contains("wave64 function `leaf` of leaf.hip"), "{log}");
    }
}

#[test]
fn local_barriers_of_one_name_stay_apart() {
    let Some(project) = Project::new() else { return };
    for name in ["a", "b"] {
        let ir = format!(
            r#"%wrapped = type {{ target("amdgcn.named.barrier", 0) }}
            @own = internal addrspace(3) global %wrapped poison
            define weak_odr protected amdgpu_kernel void @{name}() {{
              call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @own)
              ret void
            }}"#
        );
        project.bitcode(name, &ir);
    }
    project.link("a b -plugin-opt=mcpu=gfx1250");
    assert_eq!(project.kernels("out").len(), 2);
}

#[test]
fn the_first_weak_definition_wins_in_every_mode() {
    let Some(project) = Project::with_two_files() else { return };
    let weak = |vgprs| using_vgprs("weak hidden void @leaf()", vgprs);
    project.object("object", &weak(50));
    project.bitcode("bitcode", &weak(70));
    for mode in ["never", "always"] {
        for (order, vgprs) in [("main object bitcode", 50), ("main bitcode object", 70)] {
            project.link(&format!("{order} --whole-program={mode}"));
            assert_eq!(project.figure("entry", "vgprs"), vgprs, "{order}, {mode}");
        }
    }
    project
        .bitcode("aliased", &format!("@other = protected alias void (), ptr @leaf\n{}", weak(70)));
    project.link("main object aliased --whole-program=always");
    assert_eq!(project.figure("entry", "vgprs"), 50);
}

#[test]
fn an_alias_keeps_the_weak_body_that_another_file_overrides() {
    let Some(project) = Project::new() else { return };
    let stock = using_vgprs("weak hidden void @answer()", 70);
    project.bitcode("library", &format!("@leaf = hidden alias void (), ptr @answer\n{stock}"));
    project.bitcode("main", &(using_vgprs("hidden void @answer()", 90) + MAIN));
    for mode in ["--partition=auto", "--partition=file", "--whole-program=always"] {
        project.link(&format!("library main {mode}"));
        assert_eq!(project.figure("entry", "vgprs"), 70, "{mode}");
    }
}

#[test]
fn a_program_of_wave64_code_links_for_a_gpu_whose_default_is_wave32() {
    let Some(project) = Project::new() else { return };
    let wide = r#"noinline "target-cpu"="gfx1100" "target-features"="+wavefrontsize64""#;
    project.bitcode("main", &MAIN.replace("@entry()", &format!("@entry() {wide}")));
    let inner = using_vgprs(&format!("internal void @inner() {wide}"), 50);
    project.bitcode(
        "leaf",
        &format!("{inner} define hidden void @leaf() {wide} {{ call void @inner() ret void }}"),
    );
    for partition in ["auto", "file"] {
        project.link(&format!("main leaf -plugin-opt=mcpu=gfx1100 --partition={partition}"));
        assert_eq!(project.figure("entry", "wave_size"), 64);
    }
}

#[test]
fn why_shows_the_calls_of_a_lone_file_that_lacks_a_function() {
    let Some(project) = Project::new() else { return };
    let ir = r#"declare hidden void @leaf()
        define hidden void @middle() noinline {
          call void asm sideeffect "", "~{v69}"() call void @leaf() ret void }
        define protected amdgpu_kernel void @entry() { call void @middle() ret void }"#;
    project.bitcode("main", ir);
    let mut why = project.command(GFXLINK);
    why.args(["why", "entry", "main", "--", "-plugin-opt=mcpu=gfx90a", "--clang"]);
    let log = expect(why.arg(&project.clang), 0);
    for words in ["VGPRs: 70", "└ middle", "undefined symbol `leaf`", "the figures leave out"] {
        assert!(log.contains(words), "{log}");
    }
}
