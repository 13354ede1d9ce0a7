//! `gfxlink meta`: printing, checking and converting.

use crate::folder::{Folder, assemblers, sample_text};

#[test]
fn v2_converts_to_what_the_same_compiler_wrote_as_v3() {
    let folder = Folder::new();
    let expected = sample_text("kernels/v3.s");
    for input in ["v2-final.o", "v2-final.s"] {
        let ran = folder.alone(&format!("meta kernels/{input} --to v3"));
        assert!(ran.err.contains("dropped") && ran.err.contains("Align"), "{}", ran.err);
        assert!(expected.contains(&format!(".amdgpu_metadata\n{}\n", ran.ok())));
    }
    let back = folder.alone("meta kernels/v3.o --to v2").ok();
    let expected =
        sample_text("kernels/v2-final.s").replace("        AccQual:         Default\n", "");
    assert!(expected.contains(&back));
}

#[test]
fn a_file_without_a_note_gets_stats_from_its_headers() {
    for words in ["header.o", "header.o --to stats", "header.s", "header.stats.yaml"] {
        let printed = Folder::new().alone(&format!("meta kernels/{words}")).ok();
        assert_eq!(printed, sample_text("kernels/header.stats.yaml"));
    }
}

#[test]
fn logarithms_become_sizes_and_back() {
    let folder = Folder::new();
    let props = |words: &str, index: usize, map: &str| {
        folder.alone(&format!("meta --json kernels/{words}")).json()["programs"][0]["metadata"]["Kernels"]
            [index][map]
            .clone()
    };
    let (blend, idle) =
        (props("v2-early.o --to v2", 0, "CodeProps"), props("v2-early.o --to v2", 1, "CodeProps"));
    assert_eq!([&blend["WavefrontSize"], &blend["MaxFlatWorkGroupSize"]], [64, 16 * 4]);
    assert_eq!(
        (&idle["KernargSegmentAlign"], idle.get("MaxFlatWorkGroupSize")),
        (&16.into(), None)
    );
    let stats = props("v5.o --to stats", 0, "Stats");
    assert_eq!([&stats["WavefrontSize"], &stats["WorkgroupGroupSegmentByteSize"]], [6, 384]);
}

#[test]
fn runtime_blocks_give_the_tree_of_llvms_parser() {
    let folder = Folder::new();
    for name in ["dashes-in-flow", "isa-info", "missing-comma", "strict"] {
        let expected: serde_json::Value =
            serde_json::from_str(&sample_text(&format!("runtime/{name}.json"))).unwrap();
        folder.write("printed.yaml", folder.alone(&format!("meta runtime/{name}.s")).ok());
        for input in [&format!("runtime/{name}.s"), "printed.yaml"] {
            assert_eq!(
                folder.alone(&format!("meta {input} --json")).json()["programs"][0]["metadata"],
                expected
            );
        }
    }
}

#[test]
fn unknown_numbers_are_left_out_and_named() {
    let ran = Folder::new().alone("meta runtime/strict.s --to v5");
    assert!(ran.err.contains("unknown") && ran.err.contains(".vgpr_count"), "{}", ran.err);
    let printed = ran.ok();
    assert!(!printed.contains("_count") && printed.contains(".offset:         8"), "{printed}");
}

#[test]
fn each_code_object_of_a_bundle_is_a_document() {
    let listing = Folder::new().alone("meta containers/bundle.bin --json").json();
    assert_eq!([0, 1].map(|index| &listing["programs"][index]["dialect"]), ["v5", "v6"]);
}

#[test]
fn each_kind_of_mistake_is_found_at_its_line() {
    let folder = Folder::new();
    for (sample, old, new, expected) in [
        ("v5.s", "    .symbol:         blend.kd\n", "", "missing required key '.symbol'"),
        ("v5.s", "global_buffer", "buffer", "unknown enumerated scalar 'buffer'"),
        ("v5.s", ".offset:         16\n", ".offset:         8\n", "overlaps argument 1"),
        ("v5.s", ".offset:         48\n", ".offset:         44\n", "argument 5 is misaligned"),
        ("v5.s", ".wavefront_size: 64", ".wavefront_size: 32", "gfx900 has no waves of 32"),
        ("v5.s", "size: 320", "size: 100", "past the kernarg size 100"),
        (
            "v2-final.s",
            "Align:           16",
            "Align:           12",
            "12 of argument 2 is not a power",
        ),
        (
            "v2-final.s",
            "FixedSize: 384",
            "FixedSize: 128",
            "128 in the metadata, but 384 in the header",
        ),
        (
            "v2-final.s",
            "NumVGPRs:        6",
            "NumVGPRs:        9",
            "9 VGPRs, but the header allots 8",
        ),
        ("header.stats.yaml", "SGPRs: 30", "SGPRs: 65536", "6:26: WavefrontNumSGPRs: out of range"),
        ("header.stats.yaml", "Align: 5", "Align: 256", "KernargSegmentAlign: out of range"),
        ("header.stats.yaml", "Align: 5", "Align:", "KernargSegmentAlign: invalid number"),
        ("header.stats.yaml", "  true", "  2", "invalid boolean"),
        ("header.stats.yaml", "[ 3, 0 ]", "[ 3, 0", "in:"),
    ] {
        let text = sample_text(&format!("kernels/{sample}"));
        assert!(text.contains(old), "{old}");
        let ran = folder.write("in", text.replacen(old, new, 1)).alone("meta in");
        assert!(
            ran.errors().iter().any(|error| error.contains(expected)),
            "{expected}\n{}",
            ran.err
        );
        assert!(ran.err.contains("^\n"), "{}", ran.err);
    }
}

#[test]
fn a_descriptor_that_disagrees_is_a_finding() {
    let folder = Folder::new();
    let mut bytes = folder.read("kernels/v5.o");
    let sizes = bytes.windows(8).position(|window| window == b"\x80\x01\0\0\x34\0\0\0").unwrap();
    bytes[sizes + 4] = 16;
    let ran = folder.write("in.o", bytes).alone("meta in.o");
    assert_eq!(ran.code, 1);
    assert!(
        ran.err
            .contains("`blend`: the scratch size is 52 in the metadata, but 16 in the descriptor")
    );
}

#[test]
fn an_offset_that_no_alignment_gives_is_refused() {
    let text =
        sample_text("kernels/v5.s").replacen(".offset:         8\n", ".offset:         11\n", 1);
    let ran = Folder::new().write("in.s", text).alone("meta in.s --to v2");
    assert!(ran.errors()[0].ends_with("no alignment leads from byte 8 to 11"), "{}", ran.err);
}

#[test]
fn a_descriptor_in_assembly_is_checked_or_said_not_to_be() {
    let text = sample_text("kernels/v5.s");
    let text = text.replacen(
        "amdhsa_group_segment_fixed_size 384",
        "amdhsa_group_segment_fixed_size 8",
        1,
    );
    let folder = Folder::new();
    let ran = folder.write("in.s", text).alone("meta in.s");
    assert!(ran.code == 0 && ran.err.contains("descriptors are not checked"), "{}", ran.err);
    for assembler in assemblers() {
        let ran = folder.gfxlink(&format!("meta in.s --assembler {assembler}"));
        assert!(ran.errors()[0].ends_with("384 in the metadata, but 8 in the descriptor"));
    }
}

#[test]
fn a_converted_kernarg_size_covers_the_hidden_arguments() {
    let ran = Folder::new().alone("meta kernels/v2-early.o --to v3 --json");
    assert!(ran.err.contains("the kernarg size grows"), "{}", ran.err);
    let kernel = &ran.json()["programs"][0]["metadata"]["amdhsa.kernels"][0];
    let last = kernel[".args"].as_array().unwrap().last().unwrap();
    let end = last[".offset"].as_u64().unwrap() + last[".size"].as_u64().unwrap();
    assert!(last[".value_kind"].as_str().unwrap().starts_with("hidden_"));
    assert_eq!(kernel[".kernarg_segment_size"], end);
}

#[test]
fn a_conversion_names_what_it_cannot_carry() {
    let folder = Folder::new();
    let text = folder.alone("meta kernels/v3.o").ok();
    let dropped = "a symbol other than its kernel's name";
    assert!(!folder.write("in", &text).alone("meta in --to v2-early").err.contains(dropped));
    folder.write("in", text.replace("blend.kd", "other.kd"));
    assert!(folder.alone("meta in --to v2-early").err.contains(dropped));
    let ran = folder.alone("meta in --to v2");
    assert!(!ran.err.contains(dropped) && ran.err.contains("IsXNACKEnabled"), "{}", ran.err);
    assert!(ran.ok().contains("'other@kd'"));
}

#[test]
fn a_required_workgroup_of_zeros_gives_no_largest_one() {
    let text = "Version: [1, 0]\nKernels: [{ Name: k, Attrs: { ReqdWorkGroupSize: [0, 0, 0] } }]";
    let ran = Folder::new().write("in", text).alone("meta in --to v5");
    assert!(ran.err.contains(".max_flat_workgroup_size"), "{}", ran.err);
    assert!(!ran.ok().contains(".max_flat_workgroup_size"));
}

#[test]
fn joining_blocks_loses_no_kernel_in_silence() {
    let folder = Folder::new();
    let block = |name: &str, yaml: &str| format!(".{name}\n{yaml}.end_{name}\n");
    let [v2, v4, v5] =
        ["v2-final", "v4", "v5"].map(|name| folder.alone(&format!("meta kernels/{name}.o")).ok());
    let renamed = |yaml: &str| yaml.replace("blend", "mix").replace("idle", "rest");
    let newest = block("amdgpu_metadata", &v5);

    folder.write("in.s", block("amdgpu_metadata", &renamed(&v4)) + &newest);
    let printed = folder.alone("meta in.s").ok();
    assert!(printed.contains("mix.kd") && printed.contains("blend.kd"));

    folder.write("in.s", block("amd_amdgpu_hsa_metadata", &renamed(&v2)) + &newest);
    assert!(folder.alone("meta in.s").err.contains("left out, though only it has `mix`"));

    let ran = folder.write("in", renamed(&v5).replace("gfx900", "gfx906") + &v5).alone("meta in");
    assert!(ran.errors()[0].ends_with("metadata for gfx900 follows that for gfx906"));
}

#[test]
fn the_losses_of_several_code_objects_make_one_list() {
    // Only the object for gfx1100 has this key.
    let err = Folder::new().alone("meta containers/bundle.bin --to v2").err;
    assert_eq!(err.matches("dropped").count(), 1, "{err}");
    assert!(err.contains(".workgroup_processor_mode"), "{err}");
}

#[test]
fn a_folder_gives_the_metadata_of_its_code_objects() {
    let folder = Folder::new();
    let alone = folder.alone("meta containers/gfx900.co").ok();
    folder.write("only.co", folder.read("containers/gfx900.co")).write("README", "text");
    assert_eq!(folder.alone("meta .").ok(), alone);
}
