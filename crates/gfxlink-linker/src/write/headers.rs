//! The ELF header, the program headers and the section table.

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

use super::{dynamic, symbols};
use crate::layout::{Layout, Made, OutputSection, PAGE};
use crate::parse::sections::Role;
use crate::target::Platform;

const OWN_NAME: &[u8] = b".shstrtab";

fn encoder() -> Encoder<Endianness> {
    Encoder::new(Endianness::Little, true, elf::EM_AMDGPU)
}

pub(super) fn file_header(platform: &Platform, layout: &Layout<'_>, table_offset: u64) -> Vec<u8> {
    let (segments, mut out) = (segments(layout), Vec::new());
    let header = FileHeader {
        os_abi: crate::parse::OS_ABI_HSA,
        abi_version: platform.code_object_version - 2,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: elf::FileFlags(platform.e_flags()),
    };
    let positions = FileHeaderLayout {
        e_phoff: size_of::<elf::FileHeader64<Endianness>>() as u64,
        segment_num: segments.len() as u32,
        e_shoff: table_offset,
        section_num: layout.sections.len() as u32 + 1,
        shstrtab_index: layout.sections.len() as u32,
    };
    // It fails only for counts that the layout refuses.
    let _ = encoder().file_header(&mut out, &header, &positions);
    segments.iter().for_each(|segment| encoder().program_header(&mut out, segment));
    out.resize(crate::layout::HEADERS_SIZE as usize, 0);
    out
}

fn segments(layout: &Layout<'_>) -> Vec<ProgramHeader> {
    let covering = |p_type, p_flags, p_align, test: &dyn Fn(&OutputSection<'_>) -> bool| {
        let first = layout.sections.iter().find(|section| test(section))?;
        let last = layout.sections.iter().rfind(|section| test(section))?;
        // The loader needs the first segment at address 0, so that one holds the headers too.
        let lead = if p_type == elf::PT_LOAD && first.segment() == 0 { first.offset } else { 0 };
        let (p_offset, p_vaddr) = (first.offset - lead, first.address - lead);
        let (p_filesz, p_memsz) =
            (last.offset + last.file_size() - p_offset, last.address + last.size - p_vaddr);
        Some(ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr: p_vaddr,
            p_filesz,
            p_memsz,
            p_align,
        })
    };
    let (read, write) = (elf::PF_R, elf::PF_R | elf::PF_W);
    let segments = [
        covering(elf::PT_LOAD, read, PAGE, &|section| section.segment() == 0),
        covering(elf::PT_LOAD, read | elf::PF_X, PAGE, &|section| section.segment() == 1),
        covering(elf::PT_LOAD, write, PAGE, &|section| section.segment() == 2),
        covering(elf::PT_DYNAMIC, write, 8, &|section| section.made == Some(Made::Dynamic)),
        covering(elf::PT_NOTE, read, 4, &|section| {
            matches!(section.made, Some(Made::Note | Made::BuildId))
        }),
    ];
    segments.into_iter().flatten().collect()
}

/// Asked before the layout has the section of names itself.
pub(super) fn section_names_size(layout: &Layout<'_>) -> u64 {
    (section_names(layout).len() + OWN_NAME.len() + 1) as u64
}

pub(super) fn section_names(layout: &Layout<'_>) -> Vec<u8> {
    let names = layout.sections.iter().flat_map(|section| section.name.iter().chain(b"\0"));
    b"\0".iter().chain(names).copied().collect()
}

pub(super) fn section_table(layout: &Layout<'_>, first_global: u32) -> Vec<u8> {
    let number = |made| layout.find(made).map_or(0, |(number, _)| number);
    let mut out = vec![0; size_of::<elf::SectionHeader64<Endianness>>()];
    let mut name_at = 1;
    for section in &layout.sections {
        let (sh_type, link, sh_info, sh_entsize) = match (section.made, section.role) {
            (Some(Made::Note | Made::BuildId), _) => (elf::SHT_NOTE, None, 0, 0),
            (Some(Made::DynamicSymbols), _) => {
                (elf::SHT_DYNSYM, Some(Made::DynamicNames), 1, symbols::SYMBOL_SIZE)
            }
            (Some(Made::Symbols), _) => {
                (elf::SHT_SYMTAB, Some(Made::Names), first_global, symbols::SYMBOL_SIZE)
            }
            (Some(Made::Hash), _) => (elf::SHT_HASH, Some(Made::DynamicSymbols), 0, 4),
            (Some(Made::DynamicRelocations), _) => {
                (elf::SHT_RELA, Some(Made::DynamicSymbols), 0, dynamic::RELOCATION_SIZE)
            }
            (Some(Made::Dynamic), _) => {
                (elf::SHT_DYNAMIC, Some(Made::DynamicNames), 0, dynamic::ENTRY_SIZE)
            }
            (Some(Made::DynamicNames | Made::Names | Made::SectionNames), _) => {
                (elf::SHT_STRTAB, None, 0, 0)
            }
            (_, Role::Constructors) => (elf::SHT_INIT_ARRAY, None, 0, 0),
            (_, Role::Destructors) => (elf::SHT_FINI_ARRAY, None, 0, 0),
            (_, Role::Zeroed) => (elf::SHT_NOBITS, None, 0, 0),
            _ => (elf::SHT_PROGBITS, None, 0, section.is_strings.into()),
        };
        let loaded = elf::SHF_ALLOC;
        let flags =
            [loaded, loaded | elf::SHF_EXECINSTR, loaded | elf::SHF_WRITE, elf::SectionFlags(0)];
        let mut sh_flags = flags[section.segment()];
        if section.is_strings {
            sh_flags |= elf::SHF_MERGE | elf::SHF_STRINGS;
        }
        if section.is_compressed {
            sh_flags |= elf::SHF_COMPRESSED;
        }
        let header = SectionHeader {
            sh_name: name_at,
            sh_type,
            sh_flags,
            sh_addr: section.address,
            sh_offset: section.offset,
            sh_size: section.size,
            sh_link: link.map_or(0, number),
            sh_info,
            sh_addralign: section.align,
            sh_entsize,
        };
        encoder().section_header(&mut out, &header);
        name_at += section.name.len() as u32 + 1;
    }
    out
}
