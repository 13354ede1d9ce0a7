//! What a function is told of its kernels where the program is cut at files.

use crate::project::{GFXLINK, MAIN, Project, TARGET, compiled, expect, kernel, using_vgprs};

/// An attribute of a function's definition in the IR.
fn attribute<'a>(ir: &'a str, function: &str, key: &str) -> Option<&'a str> {
    let is_header =
        |line: &&str| line.starts_with("define") && line.contains(&format!("@\"{function}\"("));
    let mut lines = ir.lines().skip_while(|line| !is_header(line));
    let group = lines.next().unwrap().split(' ').find(|word| word.starts_with('#'))?;
    let attributes = lines.find(|line| line.starts_with(&format!("attributes {group} ")))?;
    attributes.split_once(&format!("\"amdgpu-{key}\"=\""))?.1.split('"').next()
}

/// A function that keeps 112 values alive at once, in whatever registers it is allowed.
fn greedy(name: &str) -> String {
    let load = |at| format!("%v{at} = load volatile <4 x i32>, ptr addrspace(1) null\n");
    let store = |at| format!("store volatile <4 x i32> %v{at}, ptr addrspace(1) null\n");
    let body: String = (0..28).map(load).chain((0..28).map(store)).collect();
    format!("define hidden void @{name}() {{ {body} ret void }}\n")
}

#[test]
fn a_function_gets_the_largest_bound_among_its_kernels_unless_its_address_is_taken() {
    let Some(project) = Project::new() else { return };
    let names = ["narrow", "both", "pointed", "below"];
    let main = [
        names.map(|name| format!("declare hidden void @{name}()\n")).concat(),
        kernel("small", 64, "call void @narrow() call void @both() call void @pointed()"),
        kernel("medium", 256, "call void @both()"),
        kernel("indirect", 512, "call void %p()"),
        "@table = protected addrspace(1) global ptr @pointed".into(),
    ];
    let leaf = |name| using_vgprs(&format!("hidden void @{name}()"), 2);
    let pointed = "define hidden void @pointed() { call void @below() ret void }";
    project.bitcode("main", &main.concat());
    project.bitcode("leaves", &(["narrow", "both", "below"].map(leaf).concat() + pointed));
    let ir = project.steered_ir("main leaves --partition=file");
    let bounds = names.map(|name| attribute(&ir, name, "flat-work-group-size"));
    assert_eq!(bounds, [Some("1,64"), Some("1,256"), None, None], "the host can read the table");
    let waves = names.map(|name| attribute(&ir, name, "waves-per-eu"));
    assert_eq!(waves, [None; 4]);

    project.object("any.o", "declare hidden void @narrow() define amdgpu_kernel void @any() { call void @narrow() ret void }");
    let ir = project.steered_ir("main leaves any.o --partition=file");
    assert_eq!(attribute(&ir, "narrow", "flat-work-group-size"), None);
}

#[test]
fn a_kernels_demand_for_waves_reaches_its_callees_and_only_they_are_recompiled() {
    let Some(project) = Project::new() else { return };
    project.bitcode("leaf", &greedy("leaf"));
    project.bitcode("apart", &kernel("apart", 64, ""));
    project.bitcode("main", MAIN);
    project.link("main leaf apart --partition=file");
    assert!(project.figure("entry", "vgprs") > 112);

    project.bitcode("main", &MAIN.replace("@entry()", r#"@entry() "amdgpu-waves-per-eu"="8""#));
    let log = project.link("main leaf apart --partition=file");
    assert!(
        compiled(&log) == ["entry", "leaf"] && log.contains("the use of `leaf` changed"),
        "{log}"
    );
    assert!(project.figure("entry", "vgprs") <= 512 / 8);
}

#[test]
fn agprs_are_kept_only_from_code_that_needs_none() {
    let Some(project) = Project::new() else { return };
    let declarations = "declare hidden void @plain() declare hidden void @accumulates()\n";
    let kernels =
        [kernel("one", 256, "call void @plain()"), kernel("two", 256, "call void @accumulates()")];
    project.bitcode("main", &[declarations, &kernels.concat()].concat());
    let accumulates = r#"define hidden void @accumulates() { call void asm sideeffect "; $0", "a"(i32 1) ret void }"#;
    project.bitcode("leaves", &(greedy("plain") + accumulates));
    let ir = project.steered_ir("main leaves --partition=file");
    let counts =
        ["one", "plain", "two", "accumulates"].map(|name| attribute(&ir, name, "agpr-alloc"));
    assert_eq!(counts, [Some("0"), Some("0"), None, None]);
    assert_eq!((project.figure("one", "agprs"), project.figure("two", "agprs")), (0, 1));
}

#[test]
fn an_offender_is_recompiled_with_a_tighter_budget_before_the_link_is_refused() {
    let Some(project) = Project::new() else { return };
    let calls = "call void @leaf() call void @accumulates()";
    let declarations = "declare hidden void @leaf() declare hidden void @accumulates()\n";
    project.bitcode("main", &[declarations, &kernel("entry", 1024, calls)].concat());
    let accumulates =
        r#"define hidden void @accumulates() { call void asm sideeffect "", "~{a31}"() ret void }"#;
    project.bitcode("matrix", accumulates);
    project.bitcode("leaf", &greedy("leaf"));
    let log = project.link("main matrix leaf --partition=file");
    assert!(log.contains("tightening its functions"), "{log}");
    assert!(project.figure("entry", "vgprs") <= 128);
    let cold = project.read("out");
    assert!(
        compiled(&project.link("main matrix leaf --partition=file")).is_empty()
            && cold == project.read("out")
    );

    project.bitcode("leaf", &using_vgprs("hidden void @leaf()", 120));
    let log = project.refuse("main matrix leaf --partition=file");
    assert!(log.contains("leaf  leaf.hip") && log.contains("accumulates  matrix.hip"), "{log}");
    project.link("main matrix leaf --partition=file --fit-workgroups");
    let why = expect(project.command(GFXLINK).args(["why", "entry", "out"]), 0);
    assert!(why.contains("matrix.hip") && why.contains("leaf.hip"), "{why}");
}

#[test]
fn agprs_are_left_to_an_objects_local_function_that_a_pointer_may_reach() {
    let Some(project) = Project::new() else { return };
    let table = r#"@table = protected addrspace(1) global ptr @local
        define internal void @local() { call void asm sideeffect "", "~{a7}"() ret void }"#;
    project.object("table.o", table);
    project.bitcode("main", &kernel("entry", 256, "call void %p()"));
    assert_eq!(
        attribute(&project.steered_ir("main table.o --partition=file"), "entry", "agpr-alloc"),
        Some("8")
    );
}

const BARRIER: &str = "noinline { call void @llvm.amdgcn.s.barrier() ret void }";

/// With a bound of one wave, the compiler would drop the barrier.
#[test]
fn a_barrier_stays_wherever_a_wider_kernel_could_reach_it() {
    let Some(project) = Project::new() else { return };
    let narrow = kernel("narrow", 64, "call void @wait()");
    let bridge = "
        .globl bridge; .hidden bridge, wait
        bridge: s_getpc_b64 s[16:17]
        s_add_u32 s16, s16, wait@rel32@lo+4
        s_addc_u32 s17, s17, wait@rel32@hi+12
        s_setpc_b64 s[16:17]
        .size bridge, . - bridge
        .amdgpu_info bridge
        .amdgpu_num_sgpr 18
        .amdgpu_num_vgpr 0
        .amdgpu_private_segment_size 0
        .amdgpu_call wait
        .end_amdgpu_info\n";
    project.write("bridge.s", bridge.replace(';', "\n"));
    expect(project.command(&project.clang).args(TARGET).args(["-c", "bridge.s"]), 0);
    project.bitcode("narrow", &format!("declare hidden void @wait() {narrow}"));
    project.bitcode("wait", &format!("define hidden void @wait() {BARRIER}"));
    project.bitcode(
        "callback",
        "declare hidden void @wait() @callback = protected addrspace(1) global ptr @wait",
    );
    project.bitcode(
        "bridged",
        &format!("declare hidden void @bridge() {}", kernel("wide", 1024, "call void @bridge()")),
    );
    // The copy that loses has no barrier to tell of.
    let losing = "define weak hidden void @wait() noinline { ret void }";
    project.bitcode("losing", &(kernel("wide", 1024, "call void @wait()") + losing));
    for partition in ["auto", "file"] {
        for (files, has_barrier) in
            [("", false), ("callback", true), ("bridged bridge.o", true), ("losing", true)]
        {
            project.link(&format!("narrow wait {files} --partition={partition}"));
            let Some(code) = project.code(&[]) else { return };
            assert_eq!(code.contains("s_barrier"), has_barrier, "{files}, {partition}");
        }
    }
}

#[test]
fn a_function_built_for_cu_mode_gets_the_fences_of_a_kernel_in_wgp_mode() {
    let Some(project) = Project::new() else { return };
    let fence = r#"define hidden void @leaf() noinline "target-features"="+cumode" {
        fence syncscope("workgroup") acquire ret void }"#;
    project.bitcode("main", MAIN);
    project.bitcode("leaf", fence);
    for partition in ["auto", "file"] {
        project.link(&format!("main leaf -plugin-opt=mcpu=gfx1100 --partition={partition}"));
        let Some(code) = project.code(&[]) else { return };
        assert!(code.contains("buffer_gl0_inv"), "{code}");
    }
}
