//! LDS variables, dynamic LDS and named barriers.

use gfxlink_linker::{Cause, Linked, Severity};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Data, Function, Linkage, Object};

use crate::{assert_says, link, object, object_for, only, refusal};

fn sizes(linked: &Linked) -> Vec<u32> {
    let loaded = Loaded::new(&linked.bytes);
    let size = |name: &str| {
        assert_eq!(
            loaded.descriptor(name, 0, 0..32),
            loaded.figure(name, ".group_segment_fixed_size")
        );
        loaded.descriptor(name, 0, 0..32)
    };
    linked.kernels.iter().map(|kernel| size(&kernel.name)).collect()
}

/// The value in a function's use at this position.
fn operand(linked: &Linked, function: &str, position: u64) -> u32 {
    let loaded = Loaded::new(&linked.bytes);
    loaded.word(loaded.address(function) + 8 * position + 4)
}

#[test]
fn holes_are_filled() {
    let kernels = [
        Function::kernel("one").uses("s"),
        Function::kernel("two").uses("s").uses("t"),
        Function::kernel("three").uses("t").uses("u"),
    ];
    let linked = link(&[object(kernels)
        .lds("s", 32768, 4)
        .lds("t", 4, 4)
        .lds("u", 32768, 4)
        .lds("idle", 9999, 4)]);
    assert_eq!(sizes(&linked), [32768, 32772, 32772]);
}

#[test]
fn a_widely_shared_variable_goes_below_the_tiles() {
    for count in [3, 100] {
        let file = |at: u64| {
            let kernel =
                Function::kernel(&format!("k{at}")).uses(&format!("tile{at}")).uses("flag");
            object([kernel]).lds(&format!("tile{at}"), 256 * (at + 1), 4).lds("flag", 4, 4)
        };
        let linked = link(&(0..count).map(file).collect::<Vec<_>>());
        assert_eq!(sizes(&linked), (1..=count as u32).map(|n| 256 * n + 4).collect::<Vec<_>>());
    }
}

#[test]
fn in_a_large_cluster_private_variables_fill_the_holes() {
    // `low` and `high` conflict, and most kernels have `low`, so `high` leaves a hole of 1,000.
    let filler = |at| Function::kernel(&format!("k{at}")).uses("low").uses(&format!("own{at}"));
    let declare = |object: Object, at| object.lds(&format!("own{at}"), 4, 4);
    let crowd = (0..70).fold(object((0..70).map(filler)).lds("low", 1000, 4), declare);
    let both = Function::kernel("both").uses("low").uses("high");
    let fits = Function::kernel("fits").uses("high").uses("a").uses("b").reserved_lds(100);
    let spills = Function::kernel("spills").uses("high").uses("c").uses("d");
    let rest = [("low", 1000), ("high", 2000), ("a", 600), ("b", 300), ("c", 1000), ("d", 4)];
    let rest =
        rest.into_iter().fold(object([both, fits, spills]), |o, (name, size)| o.lds(name, size, 4));
    let found = sizes(&link(&[rest, crowd]));
    assert_eq!(found[..4], [3000, 3000, 3004, 1004]);
}

#[test]
fn a_name_takes_its_largest_size_and_alignment() {
    let linked = link(&[
        object([Function::kernel("k").reserved_lds(1).uses("x")]).lds("x", 0, 64),
        Object::new("gfx90a").lds("x", 100, 4),
        Object::new("gfx90a").lds("x", 8, 8),
    ]);
    assert_eq!(
        (operand(&linked, "k", 0), sizes(&linked)[0], linked.kernels[0].dynamic_lds),
        (64, 164, false)
    );
    assert!(
        Loaded::new(&linked.bytes).addresses("x").is_empty(),
        "the loader crashes on LDS symbols"
    );
}

#[test]
fn packed_structs_of_one_name_are_separate_variables() {
    let file = |function: Function| {
        object([function.uses("__amdgpu_lds.__internal")]).lds("__amdgpu_lds.__internal", 40, 4)
    };
    assert_eq!(
        sizes(&link(&[file(Function::kernel("k").calls("f")), file(Function::new("f"))])),
        [80]
    );
}

#[test]
fn dynamic_lds_starts_at_the_fixed_size_of_all_that_share_its_user() {
    let functions = [
        Function::kernel("small").uses("a").calls("shared").hidden_arguments(),
        Function::kernel("large").uses("b").calls("shared"),
        Function::kernel("apart").uses("a").uses("bytes").uses("doubles"),
        Function::kernel("without").uses("a").hidden_arguments(),
        Function::new("shared").uses("bytes"),
    ];
    let linked = link(&[object(functions)
        .lds("a", 10, 2)
        .lds("b", 101, 1)
        .lds("bytes", 0, 4)
        .lds("doubles", 0, 16)]);
    assert_eq!(sizes(&linked), [104, 104, 16, 10]);
    assert_eq!(
        [operand(&linked, "shared", 0), operand(&linked, "apart", 1), operand(&linked, "apart", 2)],
        [104, 16, 16]
    );
    assert!(linked.report.diagnostics().is_empty());

    let loaded = Loaded::new(&linked.bytes);
    let arguments = |kernel| {
        let entry = loaded.entry(kernel);
        let describe = |a: &rmpv::Value| {
            format!("{} {} {}", a[".offset"], a[".size"], a[".value_kind"].as_str().unwrap())
        };
        entry[".args"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>()
    };
    let last =
        ["88 8 hidden_hostcall_buffer", "128 4 hidden_dynamic_lds_size", "208 8 hidden_queue_ptr"];
    assert_eq!(arguments("small")[2..], last);
    assert_eq!((arguments("large").len(), arguments("without").len()), (1, 4));
}

#[test]
fn padding_that_costs_occupancy_is_reported() {
    let functions = [
        Function::kernel("small").calls("shared"),
        Function::kernel("large").uses("tile").calls("shared"),
        Function::new("shared").uses("dynamic"),
    ];
    let linked = link(&[object(functions).lds("tile", 40000, 4).lds("dynamic", 0, 4)]);
    let warning = only(&linked.report, Severity::Warning, Cause::LdsPadding);
    assert_says(&warning, &["`small`", "from 0 to 40000 bytes", "from 8 to 1", "shared"]);
}

#[test]
fn what_the_compiler_reserved_is_no_padding() {
    let linked = link(&[object([Function::kernel("k").reserved_lds(40000)])]);
    assert_eq!((sizes(&linked), linked.report.diagnostics().len()), (vec![40000], 0));
}

#[test]
fn many_private_variables_pack_without_gaps() {
    let names: Vec<_> = (0..100).map(|at| format!("v{at}")).collect();
    let kernel = names.iter().fold(Function::kernel("k"), |kernel, name| kernel.uses(name));
    let declare = |object: Object, (at, name): (usize, &String)| {
        object.lds(name, 1 << (at % 4), 1 << (at % 4))
    };
    // 25 each of 1, 2, 4 and 8 bytes need no padding.
    assert_eq!(sizes(&link(&[names.iter().enumerate().fold(object([kernel]), declare)])), [375]);
}

#[test]
fn overflow_names_the_variables_and_their_users() {
    let file =
        |function: Function, name: &str, size| object([function.uses(name)]).lds(name, size, 4);
    let caller = || file(Function::kernel("k").calls("f"), "tile", 32768);
    assert_eq!(sizes(&link(&[caller(), file(Function::new("f"), "scratch", 32768)])), [65536]);
    let error = refusal(&[caller(), file(Function::new("f"), "scratch", 32772)], Cause::LdsLimit);
    assert_says(
        &error,
        &["65540 bytes", "65536", "└ f", "1.o", "`scratch`, 32772 bytes", "`tile`"],
    );
    let error = refusal(
        &[caller(), file(Function::new("f"), "__amdgpu_lds.__internal.1", 40000)],
        Cause::LdsLimit,
    );
    assert_says(&error, &["packs the internal variables of 1.o"]);
}

#[test]
fn an_address_in_data_is_refused() {
    let holder = Data::new("holder").relocation("tile", 6, 0);
    assert_says(
        &refusal(&[object([holder]).lds("tile", 4, 4)], Cause::LdsInData),
        &["`holder` in 0.o", "`tile`"],
    );
}

fn barrier(name: &str) -> String {
    format!("__amdgpu_named_barrier.{name}")
}

#[test]
fn barriers_get_consecutive_ids_and_no_lds() {
    let with_barriers = |counts: [u64; 3]| {
        let functions = [
            Function::kernel("two").uses(&barrier("a")).calls("f"),
            Function::kernel("apart").uses(&barrier("c")).uses("tile"),
            Function::new("f").uses(&barrier("b")),
        ];
        let declare = |object: Object, (name, count)| object.lds(&barrier(name), 16 * count, 4);
        [["a", "b", "c"]
            .into_iter()
            .zip(counts)
            .fold(object_for("gfx1250", functions).lds("tile", 8, 4), declare)]
    };
    let linked = link(&with_barriers([2, 3, 1]));
    let ids = ["two", "f", "apart"].map(|function| operand(&linked, function, 0) - 0x80_2000);
    assert!(ids == [0x10, 0x30, 0x10] || ids == [0x40, 0x10, 0x10], "{ids:x?}");
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(["two", "apart"].map(|kernel| loaded.descriptor(kernel, 44, 14..17)), [2, 1]);
    assert_eq!(sizes(&linked), [0, 8]);

    assert_eq!(link(&with_barriers([8, 8, 16])).kernels[0].barriers, 16);
    assert_says(
        &refusal(&with_barriers([8, 9, 1]), Cause::Barriers),
        &["`two` needs 17", "9 barriers"],
    );
}

#[test]
fn a_barrier_of_a_file_without_strong_globals_is_ambiguous() {
    let file = |function: Function| {
        object_for("gfx1250", [function.uses(&barrier("b"))]).lds(&barrier("b"), 16, 4)
    };
    let objects = |linkage| {
        [file(Function::kernel("k").calls("f")), file(Function::new("f").linkage(linkage))]
    };
    assert_eq!(link(&objects(Linkage::Global)).kernels[0].barriers, 1);
    assert_says(
        &refusal(&objects(Linkage::Inline), Cause::Barriers),
        &["in 1.o and 0.o is ambiguous"],
    );
}

#[test]
fn a_descriptor_is_no_strong_global() {
    let file = |name| {
        let kernel = Function::kernel(name).linkage(Linkage::Grouped).uses(&barrier("b"));
        object_for("gfx1250", [kernel]).lds(&barrier("b"), 16, 4)
    };
    refusal(&[file("one"), file("two")], Cause::Barriers);
}

#[test]
fn the_number_of_shared_variables_has_a_limit() {
    let names: Vec<_> = (0..32769).map(|at| format!("v{at}")).collect();
    let user = names.iter().fold(Function::new("f"), |function, name| function.uses(name));
    let library = names.iter().fold(object([user]), |o, name| o.lds(name, 1, 1));
    let kernels = object(["a", "b"].map(|name| Function::kernel(name).calls("f")));
    assert_says(&refusal(&[library.clone(), kernels], Cause::Limit), &["32769", "32768"]);
    // What one kernel reaches twice is still its own.
    let alone =
        object([Function::kernel("a").calls("f").calls("g"), Function::new("g").calls("f")]);
    assert_eq!(sizes(&link(&[library, alone])), [32769]);
}

#[test]
fn a_barrier_that_no_file_defines_is_a_bare_id() {
    let [own, both] = ["__amdgpu_named_barrier.own.1f", "__amdgpu_named_barrier.both"];
    let kernel = || object_for("gfx1250", [Function::kernel("k").uses(own).uses(both).calls("f")]);
    let callee = || object_for("gfx1250", [Function::new("f").uses(both)]);
    let linked = link(&[kernel(), callee()]);
    let file = Loaded::new(&linked.bytes);
    let [own_id, both_id] = [4, 12].map(|at| file.word(file.address("k") + at));
    assert_eq!((own_id.min(both_id), own_id.max(both_id)), (1, 2));
    assert_eq!(file.word(file.address("f") + 4), both_id);
    assert_eq!(file.descriptor("k", 44, 14..17), 1);

    let mixed = refusal(&[kernel(), callee().lds(both, 16, 4)], Cause::Barriers);
    assert_says(&mixed, &["`k` in 0.o", "same compiler"]);
    let indexed = object_for("gfx1250", [Function::kernel("k").relocation(both, 1, 2)]);
    assert_says(&refusal(&[indexed], Cause::Barriers), &["array of barriers"]);
}
