//! The hardware's limits, and inputs that do not go together.

use gfxlink_linker::{Cause, Severity};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Function, Object};

use crate::{
    assert_says, link, link_with, object, object_for, only, options, refusal, refusal_with,
    try_link,
};

fn stencil(kernel: Function, vgprs: u32) -> [Object; 3] {
    [
        object([kernel.vgprs(24).calls("_Z4fluxR4Cell")]),
        object([Function::new("_Z4fluxR4Cell").vgprs(40).calls("_Z3eosd")]),
        object([Function::new("_Z3eosd").vgprs(vgprs)]),
    ]
}

fn unbounded() -> Function {
    Function::kernel("_Z7stencilPf").workgroup(1024)
}

#[test]
fn a_kernel_over_its_launch_budget_is_explained() {
    assert_eq!(link(&stencil(unbounded(), 128)).kernels[0].vgprs, 128);
    let expected = "\
kernel `stencil(float*)` needs 172 VGPRs, but a workgroup of 1024 leaves it 128 on gfx90a
  stencil(float*)  0.o   24 VGPRs
  └ flux(Cell&)    1.o   40 VGPRs
    └ eos(double)  2.o  172 VGPRs
note: its symbol is _Z7stencilPf
help: add __launch_bounds__(512) to the kernel, lower the register use of `eos(double)`, or link with --fit-workgroups";
    assert_eq!(refusal(&stencil(unbounded(), 172), Cause::LaunchBudget), expected);
}

#[test]
fn both_functions_behind_a_unified_total_are_named() {
    let functions = [
        unbounded().calls("v").calls("a"),
        Function::new("v").vgprs(120),
        Function::new("a").agprs(44),
    ];
    let error = refusal(&[object(functions)], Cause::LaunchBudget);
    assert_says(&error, &["164 VGPRs (120 + 44 AGPRs)", "120 VGPRs", "44 AGPRs\n", "`v` or `a`"]);
}

#[test]
fn fitting_lowers_the_workgroup_but_not_below_a_required_size() {
    let fit = options(|o| o.fit_workgroups = true);
    let workgroup = |linked: &gfxlink_linker::Linked| {
        Loaded::new(&linked.bytes).figure("_Z7stencilPf", ".max_flat_workgroup_size")
    };
    // 168 registers allow three waves on each of four SIMDs.
    let linked = link_with(&stencil(unbounded(), 168), &fit);
    assert_eq!(workgroup(&linked), 768);
    assert_says(&only(&linked.report, Severity::Warning, Cause::LaunchBudget), &["is now 768"]);
    for (kernel, size) in
        [(unbounded(), 1024), (unbounded().workgroup(900), 900), (unbounded().workgroup(64), 64)]
    {
        let linked = link_with(&stencil(kernel, 128), &fit);
        assert_eq!((workgroup(&linked), linked.report.diagnostics().len()), (size, 0));
    }
    let error =
        refusal_with(&stencil(unbounded().requires_workgroup(), 168), &fit, Cause::LaunchBudget);
    assert_says(&error, &["requires a workgroup of 1024"]);
}

#[test]
fn counts_that_no_instruction_can_name_are_refused() {
    let callee = || Function::new("f");
    let with =
        |gpu, callee| [object_for(gpu, [Function::kernel("k").workgroup(64).calls("f"), callee])];
    link(&with("gfx90a", callee().vgprs(256).agprs(256).sgprs(102)));
    for (gpu, callee, phrase) in [
        ("gfx90a", callee().vgprs(257), "257 VGPRs"),
        ("gfx90a", callee().agprs(257), "257 AGPRs"),
        ("gfx90a", callee().sgprs(103), "103 SGPRs"),
        ("gfx900", callee().agprs(1), "1 AGPRs"),
        ("gfx802", callee().sgprs(95).flags(1), "97 SGPRs"),
        ("gfx1100", callee().vgprs(1 << 16), "65535 VGPRs"),
    ] {
        assert_says(&refusal(&with(gpu, callee), Cause::RegisterLimit), &[phrase, "`f`"]);
    }
}

#[test]
fn a_stack_over_the_limit_is_refused() {
    let with = |bytes| {
        [object([
            Function::kernel("k").stack(56).calls("a").calls("b"),
            Function::new("a").stack(9),
            Function::new("b").stack(bytes),
        ])]
    };
    assert_eq!(link(&with(131_000)).kernels[0].stack, 131_056);
    assert_says(
        &refusal(&with(131_001), Cause::StackLimit),
        &["131057 bytes", "131056", "└ b", "those of `b`"],
    );
    refusal(&with(u32::MAX), Cause::StackLimit);
}

#[test]
fn wave_sizes_do_not_mix() {
    let with = |ours, theirs| {
        let kernel = Function::kernel("k").wave_size(ours).calls("f");
        [
            object_for("gfx1100", [kernel]),
            object_for("gfx1100", [Function::new("f").wave_size(theirs)]),
        ]
    };
    link(&with(32, 32));
    link(&with(64, 64));
    assert_says(&refusal(&with(32, 64), Cause::WaveSize), &["is wave32", "`f`, which is wave64"]);
    assert_says(&refusal(&with(64, 32), Cause::WaveSize), &["is wave64", "1.o"]);
}

#[test]
fn targets_must_agree() {
    let any = || Object::new("gfx90a");
    let mismatch = |objects: &[Object]| refusal(objects, Cause::TargetMismatch);
    assert_says(
        &mismatch(&[any(), Object::new("gfx942")]),
        &["1.o is built for gfx942", "0.o for gfx90a"],
    );
    assert_says(
        &mismatch(&[any(), any().xnack(true), any().xnack(false)]),
        &["2.o", "xnack-", "1.o", "xnack+"],
    );
    assert_says(&mismatch(&[any(), any().version(5)]), &["1.o", "version 5", "version 6"]);
    let asked = options(|o| o.target = "gfx90a:xnack-".parse().ok());
    assert_says(
        &refusal_with(&[any().xnack(true)], &asked, Cause::TargetMismatch),
        &["the link for gfx90a:xnack-"],
    );
    let early = any().version(3).with(Function::kernel("k"));
    assert_says(&refusal(&[early], Cause::BadInput), &["version 3", "records"]);
}

#[test]
fn all_errors_are_counted_and_the_first_are_described() {
    let kernels =
        (0..30).map(|at| Function::kernel(&format!("k{at}")).calls(&format!("missing{at}")));
    let objects = [object(kernels).with(Function::kernel("big").stack(1 << 20))];
    for (limit, described) in [(20, 20), (1, 1), (0, 31)] {
        let report = try_link(&objects, &options(|o| o.error_limit = limit)).unwrap_err();
        let counts = (
            report.diagnostics().len(),
            report.count(Severity::Error),
            report.omitted(Severity::Error),
        );
        assert_eq!(counts, (described, 31, 31 - described));
    }
}

#[test]
fn a_name_cannot_forge_a_line() {
    let error = refusal(
        &[object([Function::kernel("k\nerror: forged").calls("x\ny")])],
        Cause::UndefinedSymbol,
    );
    assert!(
        error.lines().all(|line| !line.starts_with("error") && !line.starts_with('y')),
        "{error}"
    );
}

#[test]
fn shared_vgprs_count_against_the_256() {
    let kernel =
        || Function::kernel("k").wave_size(64).workgroup(64).descriptor_bits(44, 15).calls("f");
    let program = |vgprs| [object_for("gfx1030", [kernel(), Function::new("f").vgprs(vgprs)])];
    assert_eq!(link(&program(136)).kernels[0].vgprs, 136);
    assert_says(
        &refusal(&program(137), Cause::RegisterLimit),
        &["137 VGPRs and 120 shared", "`f`"],
    );
}

#[test]
fn a_missing_function_of_the_device_libraries_says_so() {
    for name in ["__ocml_sin_f32", "__ockl_get_local_id"] {
        let caller = object([Function::kernel("k").calls(name)]);
        assert_says(&refusal(&[caller], Cause::UndefinedSymbol), &[name, "device libraries"]);
    }
}
