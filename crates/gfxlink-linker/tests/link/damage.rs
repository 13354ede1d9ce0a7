//! Damaged objects: a clear refusal or a whole output, and never a panic.

use gfxlink_linker::{Cause, Input, Options, Severity, analyze};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::mutations;
use gfxlink_testkit::objects::{Data, Function, Linkage};
use object::{Object as _, ObjectSection};

use crate::{assert_says, object, object_for, only, options};

fn rich(gpu: &str) -> [Vec<u8>; 2] {
    let kernel = Function::kernel("k")
        .hidden_arguments()
        .uses("dynamic")
        .calls("f")
        .calls_by_got("g")
        .calls_pointer("v");
    let inline = || Function::new("f").linkage(Linkage::Inline).uses("tile").calls("f");
    let local = Function::new("local").linkage(Linkage::Local).type_id("v").wave_size(32);
    let first = object_for(gpu, [kernel, inline(), local])
        .with(Data::new("table").section(".init_array.5").pointer("local"))
        .with(Data::new("common").linkage(Linkage::Common).bytes(&[0; 4]))
        .with(Data::new("debug").section(".debug_info").pointer("local").relocation("tile", 6, 0))
        .printf("0:0:1,x");
    let second = object_for(gpu, [inline(), Function::new("g").mentions("__init_array_start")]);
    [first, second].map(|object| object.lds("tile", 8, 4).lds("dynamic", 0, 4).bytes())
}

#[test]
fn mutated_objects_link_or_are_refused() {
    for (seed, gpu) in [(1, "gfx90a"), (2, "gfx1200")] {
        let files = rich(gpu);
        let mut linked = 0;
        for (round, damaged) in mutations(&files[0], seed).take(6000).enumerate() {
            let mut inputs =
                [Input::object("damaged.o", &damaged), Input::object("whole.o", &files[1])];
            inputs.rotate_left(round % 2);
            let options = options(|o| o.gc_sections = round % 3 == 0);
            let Ok(analysis) = analyze(&inputs, &options) else { continue };
            analysis.explainer().explain(0);
            if let Ok(bytes) = analysis.lay_out().and_then(|image| image.to_vec()) {
                assert!(object::File::parse(&bytes[..]).is_ok(), "round {round} on {gpu}");
                linked += 1;
            }
        }
        assert!((300..5700).contains(&linked), "{linked} linked");
    }
}

/// Overwrites a field of a section's header.
fn with_header_field(bytes: &mut [u8], section: &str, at: usize, value: u32) {
    let index =
        object::File::parse(&bytes[..]).unwrap().section_by_name(section).unwrap().index().0;
    let table = u64::from_le_bytes(bytes.as_chunks().0[5]) as usize;
    bytes[table + 64 * index + at..][..4].copy_from_slice(&value.to_le_bytes());
}

#[test]
fn a_kernel_is_aligned_although_its_sections_do_not_ask() {
    let first =
        object([Function::new("f")]).with(Data::new("c").section(".rodata").bytes(&[1])).bytes();
    let mut second = object([Function::kernel("k")]).bytes();
    [".text", ".rodata"].iter().for_each(|section| with_header_field(&mut second, section, 48, 4));
    let inputs = [Input::object("0.o", &first), Input::object("1.o", &second)];
    let linked = gfxlink_linker::link(&inputs, &Options::default()).unwrap();
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!((loaded.address("k") % 256, loaded.address("k.kd") % 64), (0, 0));
}

/// LLVM writes them for its call graph profile, which the link drops.
#[test]
fn rel_relocations_matter_only_in_sections_that_are_linked() {
    let mut bytes =
        object([Data::new("").linkage(Linkage::Private).section(".profile").pointer("x")]).bytes();
    with_header_field(&mut bytes, ".rela.profile", 4, 9);
    assert_says(&error_of(&bytes), &["section .profile: only RELA"]);
    with_header_field(&mut bytes, ".profile", 8, 0x8000_0000);
    assert!(gfxlink_linker::link(&[Input::object("0.o", &bytes)], &Options::default()).is_ok());
}

fn error_of(bytes: &[u8]) -> String {
    let report =
        gfxlink_linker::link(&[Input::object("bad.o", bytes)], &Options::default()).unwrap_err();
    only(&report, Severity::Error, Cause::BadInput)
}

#[test]
fn every_truncation_is_refused_by_name() {
    let bytes = object([Function::kernel("k")]).bytes();
    for length in 0..bytes.len() {
        assert!(error_of(&bytes[..length]).starts_with("bad.o: "));
    }
}

#[test]
fn damage_is_reported_with_its_place() {
    let whole = object([Function::kernel("k").calls("k").calls_pointer("v")]).bytes();
    let error = |section: &str, at: usize, bytes: &[u8]| {
        let file = object::File::parse(&whole[..]).unwrap();
        let start = file
            .section_by_name(section)
            .map_or(0, |section| section.file_range().unwrap().0 as usize);
        let mut damaged = whole.clone();
        damaged[start + at..][..bytes.len()].copy_from_slice(bytes);
        error_of(&damaged)
    };
    assert_says(&error("", 18, &[62]), &["not an object for an AMD GPU"]);
    assert_says(&error("", 16, &[3]), &["already linked"]);
    assert_says(&error("", 48, &[0x20]), &["HSA runtime does not run on gfx600"]);
    assert_says(&error(".amdgpu.info", 21, &[200]), &[".amdgpu.info", "offset 20 is truncated"]);
    assert_says(&error(".amdgpu.info", 46, &[99]), &["string offset 99", "ld -r"]);
    assert_says(&error(".amdgpu.info", 10, &[7]), &["`k`, no LDS variable"]);
    assert_says(
        &error(".rela.text", 8, &[99]),
        &["section .text", "offset 0x8", "unknown type 99"],
    );
    assert_says(&error(".rela.text", 1, &[99]), &["outside the section"]);
    assert_says(&error(".note", 20, &[0x90]), &["metadata note", "expected a map at byte 0"]);
    assert_says(&error(".eh_frame", 20, &[99]), &[".eh_frame", "offset 0x14"]);
    assert_says(&error_of(b"BC\xc0\xde...."), &["bitcode"]);
}

#[test]
fn too_much_padding_is_refused_with_the_limit() {
    let initialised = object([Data::new("a").section("variables").bytes(&[1])]).bytes();
    let mut zeroed = object([Data::new("b").section("variables").bytes(&[0])]).bytes();
    with_header_field(&mut zeroed, "variables", 4, object::elf::SHT_NOBITS.0);
    with_header_field(&mut zeroed, "variables", 32, 300 << 20);
    let inputs = [Input::object("0.o", &initialised), Input::object("1.o", &zeroed)];
    let report = gfxlink_linker::link(&inputs, &Options::default()).unwrap_err();
    let error = only(&report, Severity::Error, Cause::Limit);
    assert_says(&error, &["bytes of padding, and the limit is 268", "zero-filled"]);
}
