//! The file itself: relocations, constructors, frames, debug sections, notes, and repeatability.

use gfxlink_linker::{BuildId, Cause, Options, Strip, analyze};
use gfxlink_testkit::linked::{BASE, Loaded};
use gfxlink_testkit::objects::{Data, Function, Linkage, Object};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object as _, ObjectSection, ObjectSymbol, elf};

use crate::{assert_says, link, link_with, object, object_for, options, refusal, with_inputs};

fn program() -> Vec<Object> {
    let file = |at: usize| {
        let (name, next) = (format!("f{at}"), format!("f{}", (at + 1).min(19)));
        let kernel = Function::kernel(&format!("k{at}")).uses("tile").calls_by_got(&next);
        object([Function::new(&name).padding(300_000), kernel])
            .with(Data::new(&format!("p{at}")).pointer(&name))
            .with(Data::new(&format!("z{at}")).section(".bss").bytes(&[0; 9]))
            .lds("tile", 64, 4)
    };
    (0..20).map(file).collect()
}

#[test]
fn calls_slots_and_pointers_lead_to_their_targets() {
    let kernel = Function::kernel("k")
        .calls("far")
        .calls_by_got("far")
        .calls_by_got("near")
        .relocation("far", 7, 0);
    let table = Data::new("table")
        .pointer("far")
        .relocation("bytes", 3, 2)
        .relocation("far", 4, 0)
        .relocation("far", 5, -3);
    let linked = link(&[
        object([Function::new("far")]).with(Data::new("bytes").section(".rodata.x").bytes(b"abc")),
        object([kernel, Function::new("near")]).with(table),
    ]);
    let loaded = Loaded::new(&linked.bytes);
    let [k, far, near, table] = ["k", "far", "near", "table"].map(|name| loaded.address(name));
    assert_eq!(loaded.computed(k), far);
    assert_eq!([k + 24, k + 48].map(|at| loaded.pointer(loaded.computed(at))), [far, near]);
    assert_eq!(
        k + 80 + u64::from(loaded.word(k + 80)),
        loaded.computed(k + 24),
        "one slot, above the code"
    );
    assert_eq!((loaded.pointer(table), loaded.read(loaded.pointer(table + 8))), (far, *b"c"));
    assert_eq!((table + 16).wrapping_add_signed((loaded.word(table + 16) as i32).into()), far);
    assert_eq!((table + 24).wrapping_add(loaded.pointer(table + 24)), far - 3);
}

#[test]
fn branches_are_checked_for_range() {
    let branch = |padding| {
        [object([
            Function::new("from").relocation("to", 14, 0).padding(padding),
            Function::new("to"),
        ])]
    };
    let linked = link(&branch(131_052));
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(i16::from_le_bytes(loaded.read(loaded.address("from") + 8)), i16::MAX);
    assert_says(
        &refusal(&branch(131_056), Cause::Relocation),
        &["0.o: .text+0x8", "REL16 for `to`"],
    );
}

#[test]
fn a_short_absolute_address_is_refused() {
    for kind in [1, 2, 6] {
        let objects = [object([Function::new("f").relocation("x", kind, 0)]).with(Data::new("x"))];
        assert_says(&refusal(&objects, Cause::Relocation), &["`f` in 0.o", "ABS32", "`x`"]);
    }
}

#[test]
fn constructors_are_sorted_by_priority_with_unnumbered_last() {
    let file = |name: &str, section: &str| {
        object([Function::new(name)])
            .with(Data::new("").linkage(Linkage::Private).section(section).pointer(name))
    };
    let ends = [
        "__init_array_start",
        "__init_array_end",
        "__fini_array_start",
        "__fini_array_end",
        "__start_own",
        "__stop_own",
    ];
    let runner = ends.into_iter().fold(Function::kernel("k"), Function::mentions);
    let linked = link(&[
        file("last", ".init_array"),
        file("second", ".init_array.200"),
        file("first", ".init_array.30"),
        object([runner]).with(Data::new("own").section("own").bytes(&[1; 5])),
    ]);
    let loaded = Loaded::new(&linked.bytes);
    let [start, end, no_start, no_end, own, own_end] =
        [0, 1, 2, 3, 4, 5].map(|at| loaded.computed(loaded.address("k") + 24 * at));
    let order: Vec<_> = (start..end).step_by(8).map(|at| loaded.pointer(at)).collect();
    assert_eq!(order, ["first", "second", "last"].map(|name| loaded.address(name)));
    assert_eq!((no_start, own, own_end), (no_end, loaded.address("own"), own + 5));
    assert_eq!(loaded.address("__init_array_end"), end);
}

#[test]
fn bounds_cover_a_section_that_is_writable_in_only_some_files() {
    let entry = |name, byte| Data::new(name).section("registry").bytes(&[byte; 8]);
    let kernel = Function::kernel("k").mentions("__start_registry").mentions("__stop_registry");
    let linked = link(&[object([entry("a", 1).read_only()]), object([entry("b", 2)]).with(kernel)]);
    let loaded = Loaded::new(&linked.bytes);
    let [start, stop] = [0, 24].map(|at| loaded.computed(loaded.address("k") + at));
    assert_eq!((stop - start, loaded.read(start + 7)), (16, [1, 2]));
}

#[test]
fn frames_of_dropped_code_are_dropped() {
    let file =
        |own: &str| object([Function::new("inline").linkage(Linkage::Inline), Function::new(own)]);
    let linked = link(&[file("a"), file("b")]);
    let loaded = Loaded::new(&linked.bytes);
    let mut at = BASE + loaded.file.section_by_name(".eh_frame").unwrap().address();
    let mut described = Vec::new();
    while loaded.word(at) != 0 {
        if let distance @ 1.. = loaded.word(at + 4) {
            assert_eq!(loaded.read(at + 4 - u64::from(distance) + 8), *b"\x01zR", "its CIE");
            described.push((at + 8).wrapping_add_signed((loaded.word(at + 8) as i32).into()));
        }
        at += 4 + u64::from(loaded.word(at));
    }
    assert_eq!(described, ["inline", "a", "b"].map(|name| loaded.address(name)));
}

#[test]
fn debug_sections_get_addresses_or_tombstones() {
    let functions =
        ["kept", "dropped"].map(|name| Function::new(name).linkage(Linkage::Local).own_section());
    let describe = |section| {
        Data::new("")
            .linkage(Linkage::Private)
            .section(section)
            .relocation("kept", 3, 1)
            .pointer("dropped")
    };
    let objects = [object(functions)
        .with(Function::kernel("k").calls("kept"))
        .with(describe(".debug_info"))
        .with(describe(".debug_ranges"))];
    let linked = link_with(&objects, &options(|o| o.gc_sections = true));
    let loaded = Loaded::new(&linked.bytes);
    for (section, tombstone) in [(".debug_info", u64::MAX), (".debug_ranges", u64::MAX - 1)] {
        let expected = [loaded.address("kept") - BASE + 1, tombstone].map(u64::to_le_bytes);
        assert_eq!(loaded.section(section), Some(expected.as_flattened()));
    }
    let stripped = link_with(&objects, &options(|o| o.strip = Strip::Debug));
    assert_eq!(Loaded::new(&stripped.bytes).section(".debug_info"), None);
}

#[test]
fn the_file_has_the_shape_that_the_loader_needs() {
    let mut objects = program();
    objects.push(
        object([Data::new("aligned").section(".rodata").align(1 << 16).bytes(&[5])]).xnack(true),
    );
    let linked = link(&objects);
    let loaded = Loaded::new(&linked.bytes);
    let header = loaded.file.elf_header();
    assert_eq!(
        (header.e_type(LE), header.e_ident.abi_version, header.e_flags(LE).0),
        (elf::ET_DYN, 4, 0x73f)
    );
    assert_eq!(header.e_shoff(LE) + 64 * u64::from(header.e_shnum(LE)), linked.bytes.len() as u64);
    assert_eq!(
        loaded.metadata()["amdhsa.target"].as_str(),
        Some("amdgcn-amd-amdhsa--gfx90a:xnack+")
    );
    let segments = loaded.file.elf_program_headers();
    assert_eq!(
        segments.iter().map(|p| (p.p_type(LE).0, p.p_flags(LE).0)).collect::<Vec<_>>(),
        [(1, 4), (1, 5), (1, 6), (2, 6), (4, 4)]
    );
    assert!(segments.iter().all(|p| p.p_vaddr(LE) % 4096 == p.p_offset(LE) % 4096));
    for section in loaded.file.sections().filter(|section| section.address() != 0) {
        let bytes = section.data().unwrap();
        assert!(section.address().is_multiple_of(section.align()));
        assert!(bytes.first().is_none_or(|&first| section.name() == Ok(".got")
            || loaded.read(BASE + section.address()) == [first]));
    }
    assert_eq!(
        (loaded.address("aligned") % (1 << 16), loaded.read(loaded.address("aligned"))),
        (0, [5])
    );
    assert!((0..20).all(|at| loaded.address(&format!("k{at}")).is_multiple_of(256)));

    let table = elf_hash_table(&loaded);
    for symbol in loaded.file.dynamic_symbols() {
        let name = symbol.name_bytes().unwrap();
        let found = table.find(
            LE,
            name,
            elf::hash(name),
            None,
            loaded.file.elf_dynamic_symbol_table(),
            &Default::default(),
        );
        assert_eq!(found.map(|(index, _)| index), Some(symbol.index()));
    }
}

fn elf_hash_table<'a>(
    loaded: &Loaded<'a>,
) -> object::read::elf::HashTable<'a, elf::FileHeader64<LE>> {
    object::read::elf::HashTable::parse(LE, loaded.section(".hash").unwrap()).unwrap()
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let (objects, options) = (program(), options(|o| o.build_id = Some(BuildId::Hash(20))));
    let with_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| link_with(&objects, &options).bytes)
    };
    let expected = with_threads(1);
    assert!([2, 3, 8].into_iter().all(|threads| with_threads(threads) == expected));
}

#[test]
fn the_build_id_follows_the_contents() {
    let id = |byte, id: BuildId| {
        let linked = link_with(
            &[object([Data::new("x").bytes(&[byte])])],
            &options(|o| o.build_id = Some(id)),
        );
        Loaded::new(&linked.bytes).file.build_id().unwrap().unwrap().to_vec()
    };
    assert_eq!(id(1, BuildId::Hash(16)).len(), 16);
    assert_ne!(id(1, BuildId::Hash(16)), id(2, BuildId::Hash(16)));
    assert_eq!(id(1, BuildId::Given(vec![1, 2, 3])), [1, 2, 3]);
}

#[test]
fn the_map_shows_where_things_went() {
    let objects = [
        object([Function::new("idle").uses("unreached")]).lds("unreached", 8, 4),
        object([Function::kernel("_Z1kv").uses("tile")]).lds("tile", 48, 4),
    ];
    let map = with_inputs(&objects, |inputs| {
        analyze(inputs, &Options::default()).unwrap().lay_out().unwrap().map()
    });
    let address = Loaded::new(&link(&objects).bytes).address("_Z1kv") - BASE;
    let rows: Vec<_> =
        map.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        format!("{address:x} c 256 1.o:(.text)"),
        format!("{address:x} c 1 k()"),
        "0 30 4 tile".into(),
    ] {
        assert!(rows.contains(&row), "no {row:?} in:\n{map}");
    }
    assert!(!map.contains("unreached"), "{map}");
}

#[test]
fn a_link_of_nothing_needs_a_target() {
    let linked = link_with(&[], &options(|o| o.target = "gfx1100".parse().ok()));
    assert_eq!(Loaded::new(&linked.bytes).metadata()["amdhsa.kernels"].as_array(), Some(&vec![]));
    assert_says(&refusal(&[], Cause::BadInput), &["no AMD GPU object"]);
    assert!(link(&[object_for::<Data>("gfx1100", [])]).kernels.is_empty());
}
