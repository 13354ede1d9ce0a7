//! Merged strings and compression, on the example's objects, which clang compiled with `-g`.

use std::collections::HashSet;

use gfxlink_abi::compressed_section::{Compression, inflate};
use gfxlink_linker::{Input, Options, link};
use gfxlink_testkit::linked::Loaded;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::options;

fn objects() -> [Vec<u8>; 4] {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/stencil");
    ["main", "flux", "eos", "reduce"]
        .map(|name| std::fs::read(format!("{folder}/{name}.o")).unwrap())
}

fn linked(options: &Options) -> Vec<u8> {
    let objects = objects();
    link(&objects.each_ref().map(|bytes| Input::object("a.o", bytes)), options).unwrap().bytes
}

fn string_at(table: &[u8], offset: u64) -> &[u8] {
    table[offset as usize..].split(|&byte| byte == 0).next().unwrap()
}

#[test]
fn each_string_stands_once_and_every_reference_reads_the_same() {
    let bytes = linked(&Options::default());
    let output = Loaded::new(&bytes);
    for (user, table) in [(".debug_str_offsets", ".debug_str"), (".debug_line", ".debug_line_str")]
    {
        let [fields, merged] = [user, table].map(|name| output.section(name).unwrap());
        let (mut start, mut distinct, mut references) = (0, HashSet::new(), 0);
        for object in objects() {
            let file = ElfFile64::<LittleEndian>::parse(&*object).unwrap();
            let [user, table] = [user, table].map(|name| file.section_by_name(name).unwrap());
            let strings = table.data().unwrap();
            distinct.extend(strings.split_inclusive(|&byte| byte == 0).map(Vec::from));
            for (offset, relocation) in user.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let symbol = file.symbol_by_index(symbol).unwrap();
                if symbol.section_index() == Some(table.index()) {
                    let was = symbol.address() + relocation.addend() as u64;
                    let is = u32::from_le_bytes(
                        *fields[start + offset as usize..].first_chunk().unwrap(),
                    );
                    assert_eq!(string_at(merged, is.into()), string_at(strings, was));
                    references += 1;
                }
            }
            start += user.size() as usize;
        }
        assert!(references > distinct.len());
        assert_eq!(merged.len(), distinct.iter().map(Vec::len).sum());
    }
}

#[test]
fn compressed_sections_inflate_to_the_plain_ones() {
    let plain_bytes = linked(&Options::default());
    let plain = Loaded::new(&plain_bytes);
    for method in [Compression::Zlib, Compression::Zstd] {
        let bytes = linked(&options(|o| o.compress_debug_sections = Some(method)));
        let packed = Loaded::new(&bytes);
        assert!(bytes.len() < plain_bytes.len());
        assert_eq!(inflate(packed.section(".debug_info").unwrap()).unwrap().align, 1);
        for section in packed.file.sections() {
            let (name, data) = (section.name().unwrap(), section.data().unwrap());
            let is_compressed = section
                .elf_section_header()
                .sh_flags
                .get(LittleEndian)
                .contains(object::elf::SHF_COMPRESSED);
            let contents = if is_compressed { inflate(data).unwrap().bytes } else { data.into() };
            assert!(plain.section(name).unwrap() == contents, "{name}");
        }
    }
}
