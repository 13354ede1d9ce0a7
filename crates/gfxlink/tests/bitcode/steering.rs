use crate::project::{MAIN, Project, compiled, using_vgprs};

fn kernel(name: &str, size: u32, body: &str) -> String {
    let bound = format!(r#""amdgpu-flat-work-group-size"="1,{size}""#);
    format!("define protected amdgpu_kernel void @{name}(ptr %p) {bound} {{ {body} ret void }}\n")
}

/// An attribute of a function's definition in the IR.
fn attribute<'a>(ir: &'a str, function: &str, key: &str) -> Option<&'a str> {
    let is_header =
        |line: &&str| line.starts_with("define") && line.contains(&format!("@{function}("));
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
fn a_function_gets_the_largest_bound_among_its_kernels_through_pointers_too() {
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
    let ir = project.steered_ir("main leaves");
    let bounds = names.map(|name| attribute(&ir, name, "flat-work-group-size"));
    assert_eq!(bounds, ["1,64", "1,256", "1,512", "1,512"].map(Some));
    let waves = names.map(|name| attribute(&ir, name, "waves-per-eu"));
    assert_eq!(waves, [None, None, Some("4"), Some("4")]);

    project.object("any.o", "declare hidden void @narrow() define amdgpu_kernel void @any() { call void @narrow() ret void }");
    let ir = project.steered_ir("main leaves any.o");
    assert_eq!(attribute(&ir, "narrow", "flat-work-group-size"), None);
}

#[test]
fn a_kernels_demand_for_waves_reaches_its_callees_and_only_they_are_recompiled() {
    let Some(project) = Project::new() else { return };
    project.bitcode("leaf", &greedy("leaf"));
    project.bitcode("apart", &kernel("apart", 64, ""));
    project.bitcode("main", MAIN);
    project.link("main leaf apart");
    assert!(project.figure("entry", "vgprs") > 112);

    project.bitcode("main", &MAIN.replace("@entry()", r#"@entry() "amdgpu-waves-per-eu"="8""#));
    let log = project.link("main leaf apart");
    assert!(compiled(&log) == ["leaf", "main"] && log.contains("limits on `leaf`"), "{log}");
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
    let ir = project.steered_ir("main leaves");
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
    let log = project.link("main matrix leaf");
    assert_eq!(compiled(&log), ["leaf", "leaf", "main", "matrix"], "{log}");
    assert!(project.figure("entry", "vgprs") <= 128);
    let cold = project.read("out");
    assert!(compiled(&project.link("main matrix leaf")).is_empty() && cold == project.read("out"));

    project.bitcode("leaf", &using_vgprs("hidden void @leaf()", 120));
    let log = project.refuse("main matrix leaf");
    assert!(log.contains("leaf.hip") && log.contains("matrix.hip"), "{log}");
}

#[test]
fn agprs_are_left_to_an_objects_local_function_that_a_pointer_may_reach() {
    let Some(project) = Project::new() else { return };
    let table = r#"@table = protected addrspace(1) global ptr @local
        define internal void @local() { call void asm sideeffect "", "~{a7}"() ret void }"#;
    project.object("table.o", table);
    project.bitcode("main", &kernel("entry", 256, "call void %p()"));
    assert_eq!(attribute(&project.steered_ir("main table.o"), "entry", "agpr-alloc"), Some("8"));
}
