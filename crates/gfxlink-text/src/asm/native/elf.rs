//! The relocatable object, laid out as LLVM lays out its own.

use std::collections::{BTreeSet, HashMap};

use gfxlink_abi::code_object::OS_ABI_HSA;
use gfxlink_abi::relocation::Type;
use gfxlink_abi::sort::Sort;
use object::write::StringTable;
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};

use super::sections::{Section, Sections};
use super::symbols::{Definition, Symbol, Symbols};
use super::{Platform, Term};

/// One string table serves sections and symbols, and comes first.
const STRING_TABLE: u32 = 1;

/// An entry of the symbol table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Entry {
    Section(usize),
    Symbol(usize),
}

pub(super) fn write(sections: &Sections, symbols: &Symbols, platform: &Platform) -> Vec<u8> {
    let (sections, symbols) = (&sections.all[..], &symbols.all[..]);
    let encoder = Encoder::new(LittleEndian, true, elf::EM_AMDGPU);
    let mut numbers = Vec::new();
    let symbol_table = sections.iter().fold(STRING_TABLE + 1, |number, section| {
        numbers.push(number);
        number + 1 + u32::from(!section.relocations.is_empty())
    });
    let (entries, locals) = table_entries(sections, symbols);
    let indices: HashMap<_, _> = entries.iter().copied().zip(1..).collect();

    let rela_name = |section: &Section| format!(".rela{}", section.name);
    let rela_names: Vec<_> = sections.iter().map(rela_name).collect();
    let mut names = vec![".strtab", ".symtab"];
    for (section, rela_name) in sections.iter().zip(&rela_names) {
        names.push(&section.name);
        names.extend((!section.relocations.is_empty()).then_some(rela_name.as_str()));
    }
    names.extend(entries.iter().filter_map(|entry| match *entry {
        Entry::Symbol(index) => Some(symbols[index].name.as_str()),
        Entry::Section(_) => None,
    }));
    let (mut strings, mut string_bytes) = (StringTable::new(), Vec::new());
    names.iter().for_each(|name| _ = strings.add(name.as_bytes()));
    encoder.strtab(&mut string_bytes, &mut strings).expect("names have no zero byte");
    let name = |name: &str| strings.get_offset(strings.get_id(name.as_bytes()));

    let mut file =
        Layout { out: vec![0; encoder.file_header_size() as usize], headers: Vec::new() };
    for (section, &number) in sections.iter().zip(&numbers) {
        file.add(number, header_of(section, name(&section.name)), &section.bytes);
    }
    let mut table = Vec::new();
    encoder.null_symbol(&mut table);
    for &entry in &entries {
        encoder.symbol(&mut table, &symbol_of(entry, symbols, &numbers, name));
    }
    let header = encoder.symtab_section_header(STRING_TABLE, locals + 1);
    file.add(symbol_table, SectionHeader { sh_name: name(".symtab"), ..header }, &table);
    for (index, section) in sections.iter().enumerate().filter(|(_, s)| !s.relocations.is_empty()) {
        let mut table = Vec::new();
        for &(r_offset, size, term) in &section.relocations {
            let (entry, r_addend) = relocation_target(term, symbols);
            let r_type =
                elf::RelocationType(if size == 8 { Type::Abs64 } else { Type::Abs32 } as u32);
            encoder.relocation(
                &mut table,
                true,
                &Rel { r_offset, r_sym: indices[&entry], r_type, r_addend },
            );
        }
        let header = SectionHeader {
            sh_name: name(&rela_names[index]),
            sh_flags: elf::SHF_INFO_LINK,
            sh_link: symbol_table,
            sh_info: numbers[index],
            ..encoder.relocation_section_header(true)
        };
        file.add(numbers[index] + 1, header, &table);
    }
    let header = SectionHeader { sh_name: name(".strtab"), ..encoder.strtab_section_header() };
    file.add(STRING_TABLE, header, &string_bytes);
    file.finish(encoder, platform)
}

/// The symbol table's entries, and how many of them are local.
fn table_entries(sections: &[Section], symbols: &[Symbol]) -> (Vec<Entry>, u32) {
    let terms = sections.iter().flat_map(|section| &section.relocations);
    let mut entries: BTreeSet<_> =
        terms.map(|&(.., term)| relocation_target(term, symbols).0).collect();
    let is_named = |symbol: &Symbol| !symbol.name.starts_with(".L") || symbol.binding.is_some();
    entries
        .extend((0..symbols.len()).filter(|&index| is_named(&symbols[index])).map(Entry::Symbol));
    let (mut locals, globals): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| match *entry {
            Entry::Section(_) => true,
            Entry::Symbol(index) => symbols[index].binding() == elf::STB_LOCAL.0,
        });
    let count = locals.len() as u32;
    locals.extend(globals);
    (locals, count)
}

/// A reference to a local label names the label's section.
fn relocation_target(term: Term, symbols: &[Symbol]) -> (Entry, i64) {
    let is_kept =
        |&index: &usize| term.section.is_none() || symbols[index].binding() != elf::STB_LOCAL.0;
    match term.symbol.filter(is_kept) {
        Some(index) => {
            let start = symbols[index].place().map_or(0, |place| place.offset);
            (Entry::Symbol(index), term.offset.wrapping_sub(start))
        }
        None => (Entry::Section(term.section.unwrap_or(0)), term.offset),
    }
}

fn header_of(section: &Section, sh_name: u32) -> SectionHeader {
    SectionHeader {
        sh_name,
        sh_type: section.kind,
        sh_flags: elf::SectionFlags(section.flags),
        sh_addralign: section.align,
        sh_entsize: section.entry_size,
        ..SectionHeader::default()
    }
}

fn symbol_of(entry: Entry, symbols: &[Symbol], numbers: &[u32], name: impl Fn(&str) -> u32) -> Sym {
    let mut sym = Sym {
        section: None,
        st_name: 0,
        st_info: elf::SymbolInfo(elf::STT_SECTION.0),
        st_other: elf::SymbolOther(0),
        st_shndx: elf::SHN_UNDEF,
        st_value: 0,
        st_size: 0,
    };
    let symbol = match entry {
        Entry::Section(index) => return Sym { section: Some(numbers[index]), ..sym },
        Entry::Symbol(index) => &symbols[index],
    };
    (sym.st_name, sym.st_size) = (name(&symbol.name), symbol.size.unwrap_or(0));
    sym.st_info = elf::SymbolInfo(symbol.binding() << 4 | symbol.kind);
    sym.st_other = elf::SymbolOther(symbol.visibility);
    if let Some(place) = symbol.place() {
        (sym.section, sym.st_shndx) = (place.section.map(|index| numbers[index]), elf::SHN_ABS);
        sym.st_value = place.offset as u64;
    } else if let Definition::Common(section, align) = symbol.definition {
        (sym.st_shndx, sym.st_value) = (elf::SymbolSection(section), align);
    }
    sym
}

struct Layout {
    out: Vec<u8>,
    headers: Vec<(u32, SectionHeader)>,
}

impl Layout {
    fn pad(&mut self, align: u64) -> u64 {
        // A page is as much as any reader of an object cares about.
        self.out.resize(self.out.len().next_multiple_of(align.clamp(1, 4096) as usize), 0);
        self.out.len() as u64
    }

    fn add(&mut self, number: u32, header: SectionHeader, bytes: &[u8]) {
        let sh_offset = self.pad(header.sh_addralign);
        if header.sh_type != elf::SHT_NOBITS {
            self.out.extend_from_slice(bytes);
        }
        self.headers
            .push((number, SectionHeader { sh_offset, sh_size: bytes.len() as u64, ..header }));
    }

    fn finish(mut self, encoder: Encoder<LittleEndian>, platform: &Platform) -> Vec<u8> {
        let layout = FileHeaderLayout {
            e_shoff: self.pad(8),
            section_num: self.headers.len() as u32 + 1,
            shstrtab_index: STRING_TABLE,
            ..FileHeaderLayout::default()
        };
        self.headers.order_by(|&(number, _)| number);
        encoder.null_section_header(&mut self.out, &layout);
        self.headers.iter().for_each(|(_, header)| encoder.section_header(&mut self.out, header));
        let header = FileHeader {
            os_abi: elf::OsAbi(OS_ABI_HSA),
            e_type: elf::ET_REL,
            e_machine: elf::EM_AMDGPU,
            e_flags: elf::FileFlags(platform.e_flags()),
            ..FileHeader::default()
        };
        let mut start = Vec::new();
        encoder.file_header(&mut start, &header, &layout).expect("there are no segments");
        self.out[..start.len()].copy_from_slice(&start);
        self.out
    }
}
