use std::io::Write;

use gfxlink_testkit::{bundle as bundle_of, mutations, sample};
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

use super::walker::WORTH_A_VIEW;
use super::*;

const WRAPPERS: &[&str] = &[
    "bundle.bin",
    "ccob-v1-zlib.bin",
    "ccob-v2.bin",
    "ccob-v3.bin",
    "offload-binary.bin",
    "offload-v3.bin",
    "offload-v3-zlib.bin",
    "offload-v3-zstd.bin",
    "plain.kpack",
    "zstd.kpack",
];

fn container(name: &str) -> Vec<u8> {
    sample(&format!("containers/{name}"))
}

fn walk_with(bytes: &[u8], options: &Options) -> Vec<(Place, Found<Vec<u8>>)> {
    walk(bytes, options, |object| Ok(object.bytes().to_vec()))
}

/// A line per finding: the sample that a code object equals, or the message.
fn listing(bytes: &[u8]) -> Vec<String> {
    let describe = |(_, found)| match found {
        Found::Code(code) if code == container("gfx900.co") => "gfx900".into(),
        Found::Code(code) if code == container("gfx1100.co") => "gfx1100".into(),
        Found::Code(_) => "other code".into(),
        Found::Skipped(skipped) => skipped.to_string(),
        Found::Unreadable(cause) => cause.to_string(),
    };
    walk_with(bytes, &Options::default()).into_iter().map(describe).collect()
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn host(format: BinaryFormat, section: &str, data: &[u8]) -> Vec<u8> {
    let mut file = object::write::Object::new(format, Architecture::X86_64, Endianness::Little);
    let section = file.add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData);
    file.append_section_data(section, data, 1);
    file.write().unwrap()
}

fn archive_of(name: &str, data: &[u8]) -> Vec<u8> {
    gfxlink_testkit::objects::archive(&[(name, data)], false)
}

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, data) in members {
        let file = archive.new_file(name).compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let encoder = flate2::write::DeflateEncoder::new(&mut entry, Default::default());
        let mut writer = config.wrap(encoder);
        writer.write_all(data).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

#[test]
fn every_container_gives_back_the_code_objects_that_it_wraps() {
    for name in WRAPPERS {
        assert_eq!(sorted(listing(&container(name))), ["gfx1100", "gfx900"], "{name}");
    }
}

#[test]
fn a_magic_in_compressed_data_does_not_end_a_bundle() {
    let found = sorted(listing(&container("ccob-twice.bin")));
    assert_eq!(found, ["gfx1100", "gfx1100", "gfx900", "gfx900"]);
}

#[test]
fn a_section_holds_many_containers_at_any_alignment() {
    let items = WRAPPERS[..5].iter().enumerate();
    let series: Vec<_> = items.flat_map(|(gap, name)| [container(name), vec![0; gap]]).collect();
    for (format, section) in [(BinaryFormat::Elf, ".hip_fatbin"), (BinaryFormat::Coff, ".hip_fat")]
    {
        let found = sorted(listing(&host(format, section, &series.concat())));
        assert_eq!(found, [["gfx1100"; 5], ["gfx900"; 5]].concat());
    }
}

#[test]
fn code_in_plain_data_is_found_and_stray_magics_are_not() {
    let code = container("gfx900.co");
    let data = [&code[..24], b"CCOB\x02\0\x01\0 x", &code, b"y", &container("ccob-v3.bin")];
    let found = sorted(listing(&host(BinaryFormat::Elf, ".data", &data.concat())));
    assert_eq!(found, ["gfx1100", "gfx900", "gfx900"]);
}

#[test]
fn a_damaged_code_object_in_plain_data_is_reported() {
    let code = container("gfx900.co");
    let data = [&b"x"[..], &code, &code[..2000]].concat();
    assert_eq!(listing(&data), ["gfx900", "damaged code object: it is cut short"]);
    let mut header = code[..64].to_vec();
    header[0x2c] = 1;
    let found = listing(&[b"x".to_vec(), header.repeat(1000)].concat());
    assert_eq!((found.len(), &*found[100]), (101, "too much is damaged; the rest is not read"));
}

#[test]
fn a_place_names_the_members_and_the_way_within() {
    let bundle = bundle_of(&[("hip-amdgcn-amd-amdhsa--gfx900", &container("gfx900.co"))]);
    let library = archive_of("a.o", &host(BinaryFormat::Elf, ".hip_fatbin", &bundle));
    let wheel = zip_of(&[("pkg/__init__.py", b"pass"), ("pkg/lib.a", &library)]);
    let [(place, Found::Code(_))] = &walk_with(&wheel, &Options::default())[..] else { panic!() };
    assert_eq!(place.members, ["pkg/lib.a", "a.o"]);
    assert_eq!(place.steps, [".hip_fatbin", "hip-amdgcn-amd-amdhsa--gfx900"]);
}

#[test]
fn damage_hides_no_neighbour() {
    let code = container("gfx900.co");
    let id = "hip-amdgcn-amd-amdhsa--gfx900";
    let first = bundle_of(&[(id, &code[1..]), (id, &code[..200]), (id, &code)]);
    let series = [&first, &b"junk"[..], &bundle_of(&[(id, &code)])].concat();
    let found = listing(&series);
    let is_damage: Vec<_> = found.iter().map(|line| line.starts_with("damaged")).collect();
    assert_eq!(is_damage, [true, true, false, true, false], "{found:?}");
}

#[test]
fn a_truncated_library_is_reported_and_still_searched() {
    let library = host(BinaryFormat::Elf, ".hip_fatbin", &container("bundle.bin"));
    let found = sorted(listing(&library[..library.len() - 10]));
    assert!(found[0].starts_with("damaged or truncated ELF file"), "{found:?}");
    assert_eq!(found[1..], ["gfx1100", "gfx900"]);
}

#[test]
fn bitcode_and_kpack_references_are_named() {
    let section = "__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx900";
    let found = listing(&host(BinaryFormat::Elf, section, b"BC\xc0\xde...."));
    assert_eq!(found, [Skipped::Bitcode.to_string()]);
    let reference = b"\x81\xb2kpack_search_paths\x91\xa7a.kpack";
    let found = listing(&host(BinaryFormat::Elf, ".rocm_kpack_ref", reference));
    assert_eq!(found, ["a reference to code in kpack archives: a.kpack"]);
}

#[test]
fn unknown_versions_are_refused_by_number() {
    for (name, format) in [
        ("ccob-v3.bin", "compressed bundle"),
        ("offload-binary.bin", "offload binary"),
        ("plain.kpack", "kpack"),
    ] {
        let mut bytes = container(name);
        bytes[4] = 9;
        assert_eq!(listing(&bytes)[0], format!("unknown {format} version 9"));
    }
}

#[test]
fn inflating_stops_at_the_limit_and_at_the_stated_size() {
    let options = Options { max_inflated: 1000, ..Options::default() };
    for name in ["ccob-v1-zlib.bin", "ccob-v3.bin", "zstd.kpack"] {
        let found = &walk_with(&container(name), &options)[0].1;
        assert!(
            matches!(found, Found::Unreadable(why) if why.to_string().ends_with("limit of 1000")),
            "{name}"
        );
    }
    let mut understated = container("ccob-v2.bin");
    understated[12..16].copy_from_slice(&100u32.to_le_bytes());
    assert_eq!(
        listing(&understated),
        ["damaged compressed data: it does not inflate to 100 bytes"]
    );
}

#[test]
fn a_member_of_no_known_kind_is_searched_as_a_file_would_be() {
    let wrapped = [&b"WRAP\0\0\0\0"[..], &container("gfx900.co"), b"tail"].concat();
    assert_eq!(listing(&zip_of(&[("notes.txt", b"text"), ("code.fb", &wrapped)])), ["gfx900"]);
    assert_eq!(listing(&archive_of("code.fb", &wrapped)), ["gfx900"]);
}

#[test]
fn nesting_is_bounded() {
    let nested = (0..40).fold(container("gfx900.co"), |inner, _| archive_of("a", &inner));
    assert_eq!(listing(&nested), ["containers are nested more than 16 deep"]);
}

#[test]
fn damaged_containers_never_panic_and_are_often_noticed() {
    let library =
        archive_of("a.o", &host(BinaryFormat::Elf, ".hip_fatbin", &container("bundle.bin")));
    let wheel = zip_of(&[("lib.a", &library)]);
    for original in WRAPPERS.iter().map(|name| container(name)).chain([library, wheel]) {
        let is_noticed = |bytes: &Vec<u8>| {
            let found = walk(bytes, &Options::default(), |_| Ok(()));
            found.iter().any(|(_, found)| matches!(found, Found::Unreadable(_)))
        };
        assert!(mutations(&original, 5).take(500).filter(is_noticed).count() > 25);
    }
}

#[test]
fn a_large_code_object_is_read_through_a_view_of_its_own() {
    let padded = |last| [container("gfx900.co"), vec![0; WORTH_A_VIEW], vec![last]].concat();
    let file = |last| bundle_of(&[("hip-amdgcn-amd-amdhsa--gfx900", &padded(last))]);
    let options = Options { reopen: &|| Some(Box::new(file(2))), ..Options::default() };
    assert!(walk_with(&file(1), &options)[0].1 == Found::Code(padded(2)));
}

#[test]
fn an_unknown_os_abi_is_damage_and_not_graphics() {
    let found = |abi| {
        let mut code = container("gfx900.co");
        code[7] = abi;
        walk_with(&code, &Options::default()).remove(0).1
    };
    assert_eq!(found(65), Found::Skipped(Skipped::Graphics));
    assert!(
        matches!(found(9), Found::Unreadable(cause) if cause.to_string().contains("OS ABI is 9"))
    );
}
