//! Registers and stack, from the call graph into descriptor and metadata.

use gfxlink_linker::{Cause, IndirectCalls, Severity};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Data, Function, Linkage};

use crate::{assert_says, link, link_with, object, object_for, only, options};

fn kernel() -> Function {
    Function::kernel("k")
}

#[test]
fn registers_are_separate_maxima_and_a_unified_file_adds_them() {
    let linked = link(&[
        object([kernel().calls("a").calls("b")]),
        object([Function::new("a").vgprs(61).sgprs(20), Function::new("unreached").vgprs(200)]),
        object([Function::new("b").agprs(9).sgprs(50).flags(1)]),
    ]);
    let loaded = Loaded::new(&linked.bytes);
    // 64 + 9 registers are 10 blocks of 8. With xnack "any" there are 4 extra SGPRs.
    let figures = [".vgpr_count", ".agpr_count", ".sgpr_count"].map(|key| loaded.figure("k", key));
    assert_eq!(figures, [73, 9, 54]);
    assert_eq!(loaded.descriptor("k", 48, 0..6), 9);
    assert_eq!(loaded.descriptor("k", 48, 6..10), 6);
    assert_eq!(loaded.descriptor("k", 44, 0..6), 15);
    assert_eq!(loaded.descriptor("k", 52, 0..1), 0);
    let kernel = &linked.kernels[0];
    assert_eq!((kernel.arch_vgprs, kernel.vgpr_budget, kernel.waves), (61, 512, 6));
}

#[test]
fn a_kernels_own_counts_are_a_floor_and_are_not_added_twice() {
    let own_agprs = link(&[object([kernel().vgprs(10).agprs(20)])]);
    assert_eq!(own_agprs.kernels[0].vgprs, 32);
    let understated = link(&[object([kernel().vgprs(40).recorded_vgprs(8)])]);
    assert_eq!((understated.kernels[0].arch_vgprs, understated.kernels[0].vgprs), (40, 40));
}

#[test]
fn separate_accumulators_take_the_larger_count() {
    let functions = [kernel().calls("f"), Function::new("f").vgprs(30).agprs(41)];
    let linked = link(&[object_for("gfx908", functions)]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!((loaded.figure("k", ".vgpr_count"), loaded.descriptor("k", 48, 0..6)), (41, 10));
    assert_eq!((loaded.descriptor("k", 44, 0..32), linked.kernels[0].arch_vgprs), (0, 30));
}

#[test]
fn vgpr_blocks_follow_the_processor_and_the_wave_size() {
    for (gpu, lanes, blocks) in
        [("gfx900", 64, 16), ("gfx1100", 32, 8), ("gfx1100", 64, 16), ("gfx1250", 32, 4)]
    {
        let functions = [kernel().wave_size(lanes).calls("f"), Function::new("f").vgprs(65)];
        let linked = link(&[object_for(gpu, functions)]);
        assert_eq!(Loaded::new(&linked.bytes).descriptor("k", 48, 0..6), blocks, "{gpu}");
    }
}

#[test]
fn extra_sgprs_follow_the_processor() {
    for (gpu, xnack, flags, total, blocks) in [
        ("gfx700", None, 1, 42, 5),
        ("gfx700", None, 3, 44, 5),
        ("gfx802", None, 0, 96, 11),
        ("gfx900", Some(false), 0, 40, 4),
        ("gfx900", Some(false), 1, 42, 5),
        ("gfx900", Some(true), 1, 44, 5),
        ("gfx900", None, 2, 46, 5),
        ("gfx942", Some(false), 0, 46, 5),
        ("gfx1030", None, 3, 42, 0),
        ("gfx1100", None, 3, 42, 0),
    ] {
        let callee = object_for(gpu, [Function::new("f").sgprs(40).flags(flags)]);
        let callee = xnack.map_or(callee.clone(), |on| callee.xnack(on));
        let linked = link(&[object_for(gpu, [kernel().calls("f")]), callee]);
        let loaded = Loaded::new(&linked.bytes);
        let found = (loaded.figure("k", ".sgpr_count"), loaded.descriptor("k", 48, 6..10));
        assert_eq!(found, (total, blocks), "{gpu} with flags {flags}");
    }
}

#[test]
fn the_stack_is_the_deepest_path() {
    let linked = link(&[object([
        kernel().stack(16).calls("left").calls("right"),
        Function::new("left").stack(32).calls("bottom"),
        Function::new("right").stack(100).calls("bottom"),
        Function::new("bottom").stack(8),
    ])]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(loaded.figure("k", ".private_segment_fixed_size"), 124);
    assert_eq!((loaded.descriptor("k", 4, 0..32), loaded.descriptor("k", 56, 11..12)), (124, 0));
    assert!(linked.report.diagnostics().is_empty());
}

#[test]
fn a_callees_stack_turns_scratch_on() {
    for callee in [Function::new("f").stack(4), Function::new("f").flags(4)] {
        let linked = link(&[object([kernel().calls("f"), callee])]);
        assert_eq!(Loaded::new(&linked.bytes).descriptor("k", 52, 0..1), 1);
    }
}

fn recursive() -> [Function; 4] {
    [
        kernel().stack(1).calls("even"),
        Function::new("even").stack(10).calls("odd"),
        Function::new("odd").stack(100).calls("even").calls("leaf"),
        Function::new("leaf").stack(1000),
    ]
}

#[test]
fn a_cycle_counts_each_frame_once_and_is_shown() {
    let linked = link(&[object(recursive())]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!((loaded.descriptor("k", 4, 0..32), loaded.descriptor("k", 56, 11..12)), (1111, 1));
    assert_eq!(loaded.entry("k")[".uses_dynamic_stack"].as_bool(), Some(true));
    assert_says(
        &only(&linked.report, Severity::Warning, Cause::DynamicStack),
        &["`even` is recursive", "--dynamic-stack"],
    );
    let chain: Vec<_> =
        linked.report.diagnostics()[0].chains[0].iter().map(|step| &step.function).collect();
    assert_eq!(chain, ["k", "even", "odd", "even"]);
}

#[test]
fn room_is_added_only_to_dynamic_stacks() {
    let objects = [object(recursive()), object([Function::kernel("fixed").calls("leaf")])];
    let linked = link_with(&objects, &options(|o| o.dynamic_stack = Some(5000)));
    assert_eq!([linked.kernels[0].stack, linked.kernels[1].stack], [6111, 1000]);
    assert!(linked.kernels[0].dynamic_stack && linked.report.diagnostics().is_empty());
}

#[test]
fn version_4_pads_for_recursion_as_clang_does() {
    let dynamic = Function::kernel("alloca").flags(4).stack(4096);
    let linked = link(&[object(recursive()).with(dynamic).version(4)]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!((loaded.descriptor("k", 4, 0..32), loaded.descriptor("k", 56, 11..12)), (17495, 0));
    assert!(loaded.entry("k")[".uses_dynamic_stack"].is_nil());
    assert_eq!(loaded.descriptor("alloca", 4, 0..32), 4096);
}

#[test]
fn a_dynamic_frame_sets_the_flag_and_is_named() {
    let linked = link(&[object([
        Function::kernel("other"),
        kernel().calls("f"),
        Function::new("f").flags(4),
    ])
    .version(5)]);
    assert_eq!(Loaded::new(&linked.bytes).descriptor("k", 56, 11..12), 1);
    assert_says(
        &only(&linked.report, Severity::Warning, Cause::DynamicStack),
        &["kernel `k` has no fixed size: `f` sizes its frame"],
    );
}

#[test]
fn fields_that_an_attribute_raised_stay_raised() {
    let raised = kernel()
        .descriptor_bits(48, 15 | 9 << 6)
        .descriptor_bits(44, 7)
        .descriptor_bits(56, 1 << 11);
    let linked = link(&[object([raised.calls("f"), Function::new("f").vgprs(20).agprs(2)])]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!([loaded.descriptor("k", 48, 0..6), loaded.descriptor("k", 48, 6..10)], [15, 9]);
    // The AGPRs start at 32, as the input says.
    assert_eq!((loaded.descriptor("k", 44, 0..6), loaded.figure("k", ".vgpr_count")), (7, 34));
    assert_eq!(loaded.entry("k")[".uses_dynamic_stack"].as_bool(), Some(true));

    let linked = link(&[object([kernel().descriptor_bits(44, 7)])]);
    assert_eq!(linked.kernels[0].vgprs, 4, "without AGPRs their start costs nothing");
}

#[test]
fn indirect_calls_reach_every_function_whose_address_is_taken() {
    let targets = |extra: Function| {
        let table = Data::new("table").pointer("in_table");
        object([
            Function::new("same").type_id("vi").vgprs(20),
            Function::new("other").type_id("ll").vgprs(50),
            Function::new("in_table").sgprs(60),
            Function::new("in_code").stack(64),
            Function::new("called").vgprs(99),
            Function::new("taker").mentions("in_code").calls("called"),
            extra,
        ])
        .with(table)
    };
    let figures = |id: &str, mode, extra| {
        let objects = [object([kernel().calls_pointer(id)]), targets(extra)];
        let kernel = link_with(&objects, &options(|o| o.indirect_calls = mode)).kernels.remove(0);
        (kernel.vgprs, kernel.sgprs, kernel.stack)
    };
    let nothing = || Function::new("nothing");
    assert_eq!(figures("vi", IndirectCalls::All, nothing()), (50, 64, 64));
    assert_eq!(figures("vi", IndirectCalls::Typed, nothing()), (20, 64, 64));
    assert_eq!(figures("ll", IndirectCalls::Typed, nothing()), (50, 64, 64));
    assert_eq!(figures("iii", IndirectCalls::Typed, nothing()), (4, 64, 64));
    assert_eq!(figures("", IndirectCalls::Typed, nothing()), (50, 64, 64));
    assert_eq!(figures("vi", IndirectCalls::Typed, nothing().type_id("").vgprs(30)), (30, 64, 64));
}

#[test]
fn a_target_that_calls_indirectly_is_a_cycle() {
    let target = Function::new("visit").type_id("v").calls_pointer("v").stack(8);
    let linked = link(&[object([kernel().calls_pointer("v"), target])]);
    assert_eq!((linked.kernels[0].stack, linked.kernels[0].dynamic_stack), (8, true));
    let warning = only(&linked.report, Severity::Warning, Cause::DynamicStack);
    assert_says(&warning, &["through a pointer", "(by pointer) visit"]);
}

#[test]
fn a_relocation_alone_is_a_call() {
    let linked = link(&[object([kernel().mentions("f")]), object([Function::new("f").vgprs(77)])]);
    assert_eq!(linked.kernels[0].vgprs, 77);
}

#[test]
fn local_namesakes_and_aliases_keep_their_own_needs() {
    let file = |name: &str, linkage, vgprs| {
        let helper = Function::new("helper").linkage(linkage).vgprs(vgprs);
        object([
            Function::new(&format!("{name}_first")).vgprs(120),
            helper,
            Function::kernel(name).calls("helper"),
        ])
    };
    let aliased = object([Function::new("real").alias("nickname").vgprs(33)]);
    let caller = object([Function::kernel("c").calls("nickname")]);
    let linked =
        link(&[file("a", Linkage::Local, 11), file("b", Linkage::Private, 22), aliased, caller]);
    assert_eq!(linked.kernels.iter().map(|k| k.vgprs).collect::<Vec<_>>(), [11, 22, 33]);
}

#[test]
fn gfx12_addends_find_a_function_of_four_bytes() {
    for addend in [4, 8, 12] {
        let tiny = |name, vgprs| Function::new(name).linkage(Linkage::Local).vgprs(vgprs);
        let caller = kernel().relocation("target", 10, addend);
        let functions = [
            tiny("before", 90).padding(16),
            tiny("target", 40),
            tiny("after", 91).padding(16),
            caller,
        ];
        assert_eq!(
            link(&[object_for("gfx1200", functions)]).kernels[0].vgprs,
            40,
            "addend {addend}"
        );
    }
}

#[test]
fn a_reference_without_the_usual_addend_finds_its_function() {
    for (linkage, addend) in [(Linkage::Global, 0), (Linkage::Local, 0), (Linkage::Global, -4)] {
        let functions = [
            Function::new("before").calls("before2"),
            Function::new("big").linkage(linkage).vgprs(100),
            Function::new("before2"),
            kernel().relocation("big", 10, addend),
        ];
        assert_eq!(link(&[object(functions)]).kernels[0].vgprs, 100, "addend {addend}");
    }
}

#[test]
fn a_losing_definition_counts_for_nothing() {
    for linkage in [Linkage::Weak, Linkage::Inline] {
        let loser = Function::new("f").linkage(linkage).vgprs(100).calls("missing").mentions("big");
        let linked = link_with(
            &[
                object([
                    kernel().calls("f").calls_pointer("v"),
                    Function::new("f").linkage(linkage).vgprs(10),
                ]),
                object([loser, Function::new("big").vgprs(120)]),
            ],
            &options(|o| o.no_undefined = true),
        );
        assert_eq!(linked.kernels[0].vgprs, 10);
    }
}

#[test]
fn a_chain_and_a_cycle_far_deeper_than_a_threads_stack() {
    const DEPTH: u32 = 100_000;
    for is_cycle in [false, true] {
        let step = |at| Function::new(&format!("f{at}")).stack(1).calls(&format!("f{}", at + 1));
        let last = Function::new(&format!("f{DEPTH}")).vgprs(90);
        let last = if is_cycle { last.calls("f0") } else { last };
        let linked = link(&[object((0..DEPTH).map(step).chain([last, kernel().calls("f0")]))]);
        let kernel = &linked.kernels[0];
        assert_eq!((kernel.vgprs, kernel.stack, kernel.dynamic_stack), (90, DEPTH, is_cycle));
        assert!(linked.report.to_string().lines().count() < 20, "a long cycle is cut short");
    }
}
