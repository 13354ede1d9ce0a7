//! Kernels that are compiled in units, held against those of `ld.lld`'s LTO.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::code_object::SymbolTable::Full;

use crate::project::{Project, compiled, kernel, using_vgprs};

const APART: &str = "--partition=kernel";

/// Statements that keep 128 values alive at once, in whatever registers are allowed.
fn greedy() -> String {
    let load = |at| format!("%v{at} = load volatile <4 x i32>, ptr addrspace(1) null\n");
    let store = |at| format!("store volatile <4 x i32> %v{at}, ptr addrspace(1) null\n");
    (0..32).map(load).chain((0..32).map(store)).collect()
}

fn count_symbols(project: &Project, start: &str) -> usize {
    let out = project.read("out");
    let symbols = CodeObject::parse(&out).unwrap().symbols(Full).unwrap();
    symbols.iter().filter(|symbol| symbol.name.starts_with(start.as_bytes())).count()
}

#[test]
fn a_small_function_in_another_file_is_inlined_and_no_hidden_argument_is_added() {
    let Some(project) = Project::new() else { return };
    let body = "%x = load i32, ptr %p %y = call i32 @triple(i32 %x) store i32 %y, ptr %p";
    project.bitcode("main", &(kernel("entry", 256, body) + "declare hidden i32 @triple(i32)"));
    project
        .bitcode("triple", "define hidden i32 @triple(i32 %x) { %y = mul i32 %x, 3 ret i32 %y }");
    let log = project.assert_like_lto("main triple", "");
    assert!(project.figure("entry", "vgprs") < 8 && !project.out_has("hidden_hostcall_buffer"));
    assert!(
        log.contains("generating code for gfx90a") && log.contains("Linked for gfx90a"),
        "{log}"
    );
    assert!(project.out_has(concat!("Linker: gfxlink ", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn a_variable_that_nothing_writes_folds_away_and_one_that_is_written_is_shared() {
    let Some(project) = Project::new() else { return };
    let body = format!(
        "%on = load i1, ptr addrspace(1) @verbose br i1 %on, label %log, label %end
        log: {} br label %end end:",
        greedy()
    );
    let declaration = "@verbose = external hidden addrspace(1) global i1\n";
    project.bitcode("main", &(kernel("entry", 256, &body) + declaration));
    project.bitcode("flag", "@verbose = hidden addrspace(1) global i1 false");
    project.assert_like_lto("main flag", APART);
    assert_eq!((project.figure("entry", "vgprs"), count_symbols(&project, "verbose")), (0, 0));

    project.bitcode(
        "set",
        &(kernel("set", 64, "store i1 true, ptr addrspace(1) @verbose") + declaration),
    );
    let log = project.assert_like_lto("main flag set", APART);
    assert!(log.contains("compiling kernel `entry`"), "{log}");
    assert!(project.figure("entry", "vgprs") >= 128 && count_symbols(&project, "verbose") == 1);
}

#[test]
fn a_table_that_one_kernel_passes_by_address_folds_away() {
    let Some(project) = Project::new() else { return };
    let rest = "@table = internal addrspace(1) global [2 x i32] [i32 7, i32 9]
        declare hidden i32 @first(ptr addrspace(1))";
    let body = "%x = call i32 @first(ptr addrspace(1) @table) store i32 %x, ptr %p";
    project.bitcode("main", &(kernel("entry", 256, body) + rest));
    let first = "define hidden i32 @first(ptr addrspace(1) %t) { %x = load i32, ptr addrspace(1) %t ret i32 %x }";
    project.bitcode("first", first);
    project.assert_like_lto("main first", "");
    assert_eq!(count_symbols(&project, "table"), 0);
}

#[test]
fn a_callee_has_the_budget_of_the_widest_kernel_in_any_unit() {
    let Some(project) = Project::new() else { return };
    let kernels = [("narrow", 64), ("wide", 1024)]
        .map(|(name, size)| kernel(name, size, "call void @leaf()"));
    project.bitcode("main", &(kernels.concat() + "declare hidden void @leaf()"));
    project.bitcode(
        "leaf",
        &format!("define hidden void @leaf() noinline {{ {} ret void }}", greedy()),
    );
    project.assert_like_lto("main leaf", APART);
    assert!(project.figure("narrow", "vgprs") <= 128);
}

#[test]
fn a_large_function_with_callers_elsewhere_is_not_inlined_into_its_last_one() {
    let Some(project) = Project::new() else { return };
    let kernels = ["one", "two"].map(|name| kernel(name, 256, "call void @large(ptr %p)"));
    project.bitcode("main", &(kernels.concat() + "declare hidden void @large(ptr)"));
    let calls = "call void @opaque()\n".repeat(1000);
    let opaque = using_vgprs("internal void @opaque() noinline", 2);
    project.bitcode("large", &format!("{opaque} define hidden void @large(ptr %p) {{ {calls} store volatile i8 0, ptr %p ret void }}"));
    project.assert_like_lto("main large", APART);
    assert_eq!(count_symbols(&project, "large"), 2);
}

#[test]
fn a_function_is_inlined_into_its_last_caller_if_the_others_need_little_of_it() {
    let Some(project) = Project::new() else { return };
    let stores = "store volatile i8 0, ptr %p\n".repeat(860);
    let library = format!(
        "define hidden void @fill(ptr %p, i1 %all) {{
        br i1 %all, label %do, label %end do: {stores} br label %end end: ret void }}"
    );
    project.bitcode("library", &library);
    let kernels = [("all", true), ("none", false)]
        .map(|(name, all)| kernel(name, 256, &format!("call void @fill(ptr %p, i1 {all})")));
    project.bitcode(
        "main",
        &(kernels[1].clone() + &kernels[0] + "declare hidden void @fill(ptr, i1)"),
    );
    project.assert_like_lto("main library", APART);
    assert_eq!(count_symbols(&project, "fill"), 0);
}

#[test]
fn a_callback_is_inlined_and_a_call_through_a_table_is_totalled() {
    let Some(project) = Project::new() else { return };
    let library = "define hidden void @apply(ptr %callback) { call void %callback() ret void }";
    project.bitcode("library", &(using_vgprs("hidden void @small()", 10) + library));
    let declarations = "declare hidden void @apply(ptr) declare hidden void @small()";
    project
        .bitcode("main", &(kernel("passes", 256, "call void @apply(ptr @small)") + declarations));
    project.assert_like_lto("main library", "");
    assert_eq!(project.figure("passes", "vgprs"), 10);

    let table = "@table = protected addrspace(1) global ptr @large declare hidden void @apply(ptr)";
    let load = "%callback = load ptr, ptr addrspace(1) @table call void @apply(ptr %callback)";
    project.bitcode(
        "table",
        &[table, &using_vgprs("internal void @large()", 90), &kernel("loads", 256, load)].concat(),
    );
    let log = project.link("main library table");
    assert_eq!(["passes", "loads"].map(|name| project.figure(name, "vgprs")), [10, 90], "{log}");
}

#[test]
fn a_recursive_function_calls_its_kernels_callbacks_directly() {
    let Some(project) = Project::new() else { return };
    let library = "define hidden void @walk(ptr %callback, i32 %n) {
          call void %callback() %more = icmp ugt i32 %n, 1 br i1 %more, label %on, label %end
        on: %half = lshr i32 %n, 1
          call void @walk(ptr %callback, i32 %half) call void %callback() br label %end
        end: ret void }";
    project.bitcode("library", library);
    let kernels = [("one", 10), ("two", 20)].map(|(name, vgprs)| {
        let call = format!("%n = load i32, ptr %p call void @walk(ptr @{name}.callback, i32 %n)");
        using_vgprs(&format!("internal void @{name}.callback()"), vgprs) + &kernel(name, 256, &call)
    });
    project.bitcode("main", &(kernels.concat() + "declare hidden void @walk(ptr, i32)"));
    let log = project.assert_like_lto("main library", "");
    assert_eq!(log.matches("compiling kernel").count(), 1, "{log}");
}

#[test]
fn dynamic_lds_does_not_open_a_kernel_with_a_callback() {
    let Some(project) = Project::new() else { return };
    project.bitcode("library", "define hidden void @apply(ptr %f) { call void %f() ret void }");
    let rest =
        "@tile = external hidden addrspace(3) global [0 x i32] declare hidden void @apply(ptr)";
    let body = "store i32 1, ptr addrspace(3) @tile call void @apply(ptr @leaf)";
    for attribute in ["", "noinline"] {
        let leaf = using_vgprs(&format!("internal void @leaf() {attribute}"), 10);
        project.bitcode("main", &[rest, &leaf, &kernel("entry", 256, body)].concat());
        let log = project.assert_like_lto("main library", "");
        assert_eq!(log.matches("compiling").count(), 1, "{log}");
    }
}

#[test]
fn a_function_whose_address_two_units_store_has_one_address() {
    let Some(project) = Project::new() else { return };
    let kernels = ["one", "two"].map(|name| kernel(name, 64, "store ptr @marker, ptr %p"));
    project.bitcode("main", &(kernels.concat() + &using_vgprs("internal void @marker()", 2)));
    project.link("main --partition=kernel");
    assert_eq!(count_symbols(&project, "marker"), 1);
}

#[test]
fn metadata_may_name_a_function_that_the_unit_lacks() {
    let Some(project) = Project::new() else { return };
    let body = "store i32 1, ptr %p, !history !{ptr @elsewhere}";
    project.bitcode(
        "main",
        &(kernel("entry", 64, body) + "define hidden void @elsewhere() { ret void }"),
    );
    project.assert_like_lto("main", "");
}

/// OpenMP's optimiser looks for the runtime's helpers, which nothing calls before it has run.
#[test]
fn openmp_is_cut_into_units_that_each_have_the_runtimes_helpers() {
    let Some(project) = Project::new() else { return };
    let flag = r#"!llvm.module.flags = !{!0} !0 = !{i32 7, !"openmp-device", i32 51}"#;
    let region = |name| kernel(name, 256, "store volatile i32 1, ptr addrspace(1) @heap");
    project.bitcode(
        "regions",
        &[
            &region("one"),
            &region("two"),
            "@heap = external hidden addrspace(1) global i32\n",
            flag,
        ]
        .concat(),
    );
    let helper = using_vgprs("hidden void @__kmpc_barrier_simple_spmd()", 2);
    project.bitcode("runtime", &format!("@heap = hidden addrspace(1) global i32 0\n{helper}"));
    let log = project.assert_like_lto("regions runtime", APART);
    assert!(compiled(&log) == ["heap", "one", "two"] && !log.contains("warning"), "{log}");
    let ir = project.steered_ir("regions runtime --partition=kernel");
    assert_eq!(ir.matches(r#"define internal void @"__kmpc_barrier_simple_spmd""#).count(), 2);
}

#[test]
fn a_kernel_whose_calls_leave_its_unit_has_the_hidden_arguments_that_its_callees_read() {
    let Some(project) = Project::new() else { return };
    let flag =
        r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"amdhsa_code_object_version", i32 600}"#;
    project.bitcode("main", &[crate::project::MAIN, flag].join("\n"));
    for offset in [None, Some(12), Some(80), Some(96), Some(200)] {
        let read = offset.map(|offset| {
            format!(
                "%all = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
            %at = getelementptr i8, ptr addrspace(4) %all, i64 {offset}
            %x = load i32, ptr addrspace(4) %at store volatile i32 %x, ptr addrspace(1) null"
            )
        });
        project.bitcode(
            "leaf",
            &format!(
                "define hidden void @leaf() noinline {{ {} ret void }}",
                read.unwrap_or_default()
            ),
        );
        project.link_by_lto("main leaf");
        project.link("main leaf --partition=file");
        let [ours, theirs] = ["out", "lto"].map(|file| {
            let bytes = String::from_utf8_lossy(&project.read(file)).into_owned();
            ["block_count_x", "hostcall", "heap", "default_queue", "multigrid"]
                .map(|it| bytes.contains(&format!("hidden_{it}")))
        });
        assert_eq!(ours, theirs, "{offset:?}");
        assert_eq!(project.out_has("hidden_queue_ptr"), offset == Some(200));
    }
}
