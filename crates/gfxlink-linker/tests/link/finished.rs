//! Objects and functions without records.

use gfxlink_linker::{Cause, Severity};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Data, Function, Linkage, Object};

use crate::{assert_says, link, object, only, refusal};

/// An ordinary build: a kernel with its own helper and its own table of functions.
fn ordinary() -> Object {
    let kernel = Function::kernel("old").vgprs(40).stack(64).reserved_lds(100).calls("helper");
    object([kernel, Function::new("helper")]).with(Data::new("table").pointer("helper")).finished()
}

#[test]
fn a_self_contained_file_links_unchanged_beside_others() {
    let alone = link(&[ordinary()]);
    let other = object([
        Function::kernel("new").calls_pointer("v"),
        Function::new("f").type_id("v").vgprs(90),
    ]);
    let beside = link(&[other, ordinary()]);
    let [alone_file, beside_file] = [&alone, &beside].map(|linked| Loaded::new(&linked.bytes));
    assert_eq!(alone_file.entry("old"), beside_file.entry("old"));
    assert_eq!([0, 4, 48].map(|byte| beside_file.descriptor("old", byte, 0..32)), [100, 64, 4]);
    assert_eq!(alone_file.figure("old", ".sgpr_count"), 8, "no extras are added");
    assert_eq!(
        beside.kernels.iter().map(|k| (k.finished, k.vgprs)).collect::<Vec<_>>(),
        [(false, 90), (true, 40)]
    );
}

#[test]
fn a_kernel_that_cannot_launch_links_with_a_warning() {
    let kernel = |vgprs, lds| Function::kernel("k").workgroup(1024).vgprs(vgprs).reserved_lds(lds);
    let report = |kernel| link(&[object([kernel]).finished()]).report;
    assert!(report(kernel(128, 65536)).diagnostics().is_empty());
    assert_says(
        &only(&report(kernel(129, 0)), Severity::Warning, Cause::LaunchBudget),
        &["129 VGPRs", "128"],
    );
    only(&report(kernel(4, 65540)), Severity::Warning, Cause::LdsLimit);
}

#[test]
fn a_variable_may_be_shared() {
    let user = || object([Function::kernel("user").mentions("counter").calls_pointer("v")]);
    // A table lies beside the variable, in the same section.
    let owner = || ordinary().with(Data::new("counter").bytes(&[0; 4]));
    let recorded_owner = object([Function::new("f")])
        .with(Data::new("counter").bytes(&[0; 8]))
        .with(Data::new("t").pointer("f"));
    assert_eq!(link(&[user().finished(), recorded_owner]).kernels.len(), 1);
    assert_eq!(link(&[user().finished(), owner()]).kernels.len(), 2);
    assert_eq!(link(&[user(), owner()]).kernels.len(), 2);
}

#[test]
fn a_call_into_it_is_refused() {
    let caller = object([Function::kernel("new").calls("helper")]);
    assert_says(
        &refusal(&[caller, ordinary()], Cause::MissingRecord),
        &["`helper` in 1.o", "└ helper", "object-linking"],
    );
    let same_file = object([Function::kernel("k").calls("asm"), Function::new("asm").unrecorded()]);
    assert_says(&refusal(&[same_file], Cause::MissingRecord), &["`asm`"]);
}

#[test]
fn a_call_out_of_it_is_refused() {
    let caller = || {
        object([Function::kernel("old").calls("inner"), Function::new("inner").calls("f")])
            .finished()
    };
    for callee in [object([Function::new("f")]), object([Function::new("f")]).finished()] {
        assert_says(
            &refusal(&[caller(), callee], Cause::MissingRecord),
            &["`inner` in 0.o", "`f` in 1.o"],
        );
    }
    assert_says(&refusal(&[caller()], Cause::UndefinedSymbol), &["`f`"]);
    let assembly = object([Function::kernel("k").unrecorded().calls("f"), Function::new("f")]);
    assert_says(&refusal(&[assembly], Cause::MissingRecord), &["`k` in 0.o has no record"]);
}

/// The address that the first reference in a function's code computes.
fn first_reference(file: &Loaded, function: &str) -> u64 {
    file.computed(file.address(function))
}

#[test]
fn it_keeps_its_own_copy_of_an_inline_function() {
    let inline = |name| Function::new(name).linkage(Linkage::Inline);
    let file =
        |name| object([Function::kernel(name).calls("f"), inline("f").calls("g"), inline("g")]);
    let linked = link(&[file("a").finished(), file("b").finished()]);
    let loaded = Loaded::new(&linked.bytes);
    let [mut f, mut g] = ["f", "g"].map(|name| loaded.addresses(name));
    f.sort_unstable();
    g.sort_unstable();
    assert_eq!(["a", "b"].map(|kernel| first_reference(&loaded, kernel)), f[..]);
    assert_eq!([f[0], f[1]].map(|copy| loaded.computed(copy)), g[..]);
    assert_eq!(loaded.exports(), ["a", "a.kd", "b", "b.kd", "f", "g"]);

    // A kernel with a record calls the copy that has one, wherever that stands.
    let recorded = || object([Function::kernel("new").calls("f"), inline("f").vgprs(90)]);
    for objects in [[file("old").finished(), recorded()], [recorded(), file("old").finished()]] {
        let linked = link(&objects);
        let loaded = Loaded::new(&linked.bytes);
        assert_ne!(first_reference(&loaded, "old"), first_reference(&loaded, "new"));
        assert_eq!(["old", "new"].map(|kernel| loaded.figure(kernel, ".vgpr_count")), [4, 90]);
    }
}

#[test]
fn a_kernel_that_two_such_files_have_is_linked_once() {
    let file = || object([Function::kernel("k").linkage(Linkage::Inline)]).finished();
    assert_eq!(link(&[file(), file()]).kernels.len(), 1);
}

#[test]
fn its_call_to_a_function_that_another_file_overrides_is_refused() {
    let weak =
        object([Function::kernel("k").calls("f"), Function::new("f").linkage(Linkage::Weak)]);
    assert_says(
        &refusal(&[weak.finished(), object([Function::new("f")])], Cause::MissingRecord),
        &["`k` in 0.o", "`f` in 1.o, which replaces its own copy"],
    );
}

#[test]
fn version_3_links_as_it_is() {
    let linked = link(&[ordinary().version(3)]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!((linked.bytes[8], loaded.figure("old", ".vgpr_count")), (1, 40));
    assert!(loaded.metadata()["amdhsa.target"].is_nil());
}

#[test]
fn pointers_do_not_carry_calls_across() {
    let into = object([Function::kernel("new").mentions("table").calls_pointer("v")]);
    assert_says(&refusal(&[into, ordinary()], Cause::MissingRecord), &["`helper` in 1.o"]);

    let out_of = object([Function::kernel("old").mentions("outer")]).finished();
    let tables = object([Function::new("f")])
        .with(Data::new("outer").pointer("inner"))
        .with(Data::new("inner").section(".rodata").pointer("f"));
    assert_says(
        &refusal(&[out_of, tables], Cause::MissingRecord),
        &["0.o", "`f` in 1.o through a pointer"],
    );

    let runner = object([Function::kernel("init").mentions("__init_array_start")]).finished();
    let constructor =
        object([Function::new("f")]).with(Data::new("entry").section(".init_array").pointer("f"));
    refusal(&[runner, constructor], Cause::MissingRecord);
}

#[test]
fn a_record_for_another_function_does_not_excuse_a_kernel() {
    let hooks = || object([Function::new("f")]).with(Data::new("hook").pointer("f"));
    let kernel = || Function::kernel("old").unrecorded();
    link(&[object([kernel(), Function::new("other").mentions("hook")]), hooks()]);
    let error = refusal(
        &[object([kernel().mentions("hook"), Function::new("other")]), hooks()],
        Cause::MissingRecord,
    );
    assert_says(&error, &["`f` in 1.o through a pointer"]);
}

#[test]
fn its_use_of_unplaced_lds_is_refused() {
    let user = object([Function::kernel("old").uses("tile")]).lds("tile", 4, 4).finished();
    assert_says(&refusal(&[user], Cause::MissingRecord), &["`old`", "`tile`"]);
}
