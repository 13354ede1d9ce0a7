//! The options of `ld.lld`'s LTO have the effect that they have there.

use crate::project::{Project, compiled, kernel};

#[test]
fn the_pipeline_can_be_replaced() {
    let Some(project) = Project::with_two_files() else { return };
    project.assert_like_lto("main leaf --lto-newpm-passes=verify", "");
    assert!(project.has_symbol(gfxlink_abi::code_object::SymbolTable::Full, "leaf"));
}

#[test]
fn what_drivers_put_on_the_line_is_taken() {
    let Some(project) = Project::with_two_files() else { return };
    let words = "-plugin-opt=-debugger-tune=gdb -plugin-opt=-function-sections=1 --lto-partitions=8 \
        --thinlto-jobs=2 -plugin-opt=thinlto --lto-aa-pipeline=default -plugin-opt=-stack-size-section";
    project.assert_like_lto(&format!("main leaf {words}"), "");
    assert!(project.out_has(".stack_sizes"));
}

#[test]
fn remarks_and_records_come_from_a_warm_cache_too() {
    let Some(project) = Project::with_two_units() else { return };
    let words = "main leaf other -plugin-opt=-pass-remarks-analysis=kernel-resource-usage \
        -plugin-opt=opt-remarks-filename=record.yaml -plugin-opt=opt-remarks-format=yaml";
    for units in [2, 0] {
        project.write("record.yaml", "");
        let log = project.link(words);
        assert_eq!(compiled(&log).len(), units);
        assert!(log.contains("Function Name: entry") && log.contains("VGPRs: 50"), "{log}");
        let record = String::from_utf8(project.read("record.yaml")).unwrap();
        let has =
            |kernel| record.lines().any(|line| line.split_whitespace().eq(["Function:", kernel]));
        assert!(has("entry") && has("apart") && record.contains("Inlined"), "{record}");
    }
}

#[test]
fn ir_and_assembly_are_emitted_for_the_whole_program() {
    let Some(project) = Project::with_two_units() else { return };
    project.link("main leaf other --whole-program=auto -plugin-opt=emit-llvm");
    assert!(project.read("out").starts_with(b"BC") && project.out_has("apart"));
    project.link("main leaf other --whole-program=auto --lto-emit-asm");
    assert!(project.out_has(".amdhsa_kernel entry") && project.out_has(".amdhsa_kernel apart"));
}

#[test]
fn an_option_that_needs_the_whole_program_gets_it_and_says_so() {
    let Some(project) = Project::with_two_units() else { return };
    let words = "main leaf other -plugin-opt=-amdgpu-enable-hipstdpar";
    assert!(project.refuse(words).contains("amdgpu-enable-hipstdpar"));
    let log = project.link(&format!("{words} --whole-program=auto"));
    assert!(
        compiled(&log).len() == 1 && log.contains("warning: the program is compiled whole"),
        "{log}"
    );
}

#[test]
fn unoptimised_code_is_cut_at_files() {
    let Some(project) = Project::with_two_files() else { return };
    project.bitcode(
        "second",
        &(kernel("second", 64, "call void @leaf()") + "declare hidden void @leaf()"),
    );
    let log = project.link("main second leaf -plugin-opt=O0");
    assert!(compiled(&log).contains(&"leaf") && !log.contains("warning"), "{log}");
}
