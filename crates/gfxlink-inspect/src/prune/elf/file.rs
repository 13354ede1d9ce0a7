//! An ELF file's tables, which can be changed, over its bytes, which can be patched.

use std::collections::BTreeMap;
use std::ops::Range;

use gfxlink_abi::sort::Sort;
use object::elf::{self, FileHeader64, ProgramHeader64, Rela64, SectionHeader64};
use object::pod::{self, Pod};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, SectionIndex};

use crate::container::part::label;
use crate::prune::{Pieces, Refusal};

pub(super) type Header = FileHeader64<LE>;
pub(super) type Section = SectionHeader64<LE>;
pub(super) type Segment = ProgramHeader64<LE>;
pub(super) type Symbols<'a> = SymbolTable<'a, Header>;

/// No process has such addresses, and below them sums cannot overflow.
const MOST_ADDRESS: u64 = 1 << 56;
/// Real files have under twenty.
const MOST_SEGMENTS: usize = 256;

pub(super) fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::damaged(format!("damaged or truncated ELF file: {cause}"))
}

/// What differs between CPUs.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    /// The relocation that stores a symbol's address in a word.
    pub(super) absolute: elf::RelocationType,
    /// The relocation that adds the load address.
    pub(super) relative: elf::RelocationType,
    /// The largest page that Linux uses.
    pub(super) page: u64,
}

pub(super) struct Elf<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: Header,
    pub(super) sections: Vec<Section>,
    pub(super) segments: Vec<Segment>,
    /// The sections as they were.
    table: SectionTable<'a, Header>,
    patches: BTreeMap<u64, Vec<u8>>,
}

/// A table of relocations.
pub(super) struct Relocations<'a> {
    /// The section that they apply to, in an object.
    pub(super) section: usize,
    /// The section of their symbols.
    pub(super) symbols: usize,
    pub(super) entries: &'a [Rela64<LE>],
}

impl<'a> Elf<'a> {
    /// `None` for anything but 64-bit little-endian ELF with a section table.
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Option<Self>, Refusal> {
        if !bytes.starts_with(b"\x7fELF\x02\x01") {
            return Ok(None);
        }
        let header = *Header::parse(bytes).map_err(damaged)?;
        let table = header.sections(LE, bytes).map_err(damaged)?;
        let segments = header.program_headers(LE, bytes).map_err(damaged)?.to_vec();
        let sections: Vec<_> = table.iter().copied().collect();
        let sizes = sections.iter().skip(1).filter_map(|section| section.file_range(LE));
        if sizes.fold(0, |sum: u64, (_, size)| sum.saturating_add(size)) > bytes.len() as u64 {
            return Err(damaged("its sections overlap, or end outside it"));
        }
        let patches = BTreeMap::new();
        Ok((!table.is_empty()).then_some(Self {
            bytes,
            header,
            sections,
            segments,
            table,
            patches,
        }))
    }

    pub(super) fn is_linked(&self) -> bool {
        self.header.e_type(LE) != elf::ET_REL
    }

    pub(super) fn machine(&self) -> Result<Machine, Refusal> {
        let (absolute, relative, page) = match self.header.e_machine(LE) {
            elf::EM_X86_64 => (elf::R_X86_64_64, elf::R_X86_64_RELATIVE, 4 << 10),
            elf::EM_AARCH64 => (elf::R_AARCH64_ABS64, elf::R_AARCH64_RELATIVE, 64 << 10),
            elf::EM_PPC64 => (elf::R_PPC64_ADDR64, elf::R_PPC64_RELATIVE, 64 << 10),
            elf::EM_RISCV => (elf::R_RISCV_64, elf::R_RISCV_RELATIVE, 4 << 10),
            other => {
                return Err(Refusal::unsupported(format!("a file for ELF machine {}", other.0)));
            }
        };
        Ok(Machine { absolute, relative, page })
    }

    pub(super) fn name(&self, index: usize) -> &'a [u8] {
        let section = self.table.section(SectionIndex(index));
        section.and_then(|section| self.table.section_name(LE, section)).unwrap_or_default()
    }

    pub(super) fn data(&self, index: usize) -> Result<&'a [u8], Refusal> {
        let section = self.table.section(SectionIndex(index)).map_err(damaged)?;
        let outside = |_| damaged(format_args!("{} ends outside it", label(self.name(index))));
        section.data(LE, self.bytes).map_err(outside)
    }

    /// Whether a section has bytes of the program's own, unlike symbols or debug information.
    pub(super) fn holds_data(&self, index: usize) -> bool {
        let is_debug =
            [&b".debug_"[..], b".zdebug_"].iter().any(|it| self.name(index).starts_with(it));
        !is_debug
            && (self.sections[index].sh_type(LE) == elf::SHT_PROGBITS
                || self.name(index) == b".llvm.offloading")
    }

    /// Where the sections' bytes are, in the order of the file.
    pub(super) fn extents(&self) -> Vec<(Range<u64>, usize)> {
        let extent = |(index, section): (usize, &Section)| {
            let (offset, size) = section.file_range(LE).filter(|&(_, size)| size > 0)?;
            Some((offset..offset.saturating_add(size), index))
        };
        let mut extents: Vec<_> =
            self.sections.iter().enumerate().skip(1).filter_map(extent).collect();
        extents.order_by(|(range, _)| range.start);
        extents
    }

    pub(super) fn segment_table(&self) -> Range<u64> {
        let start = if self.segments.is_empty() { 0 } else { self.header.e_phoff(LE) };
        start..start + size_of_val(&self.segments[..]) as u64
    }

    pub(super) fn section_table(&self) -> Range<u64> {
        let start = self.header.e_shoff(LE);
        start..start + size_of_val(&self.sections[..]) as u64
    }

    /// Makes sure that each byte has one meaning, and that none has an unknown one at the end.
    pub(super) fn check_layout(&self) -> Result<(), Refusal> {
        // What `kernels` calls damaged, such as relocations for a section that is not there.
        object::File::parse(self.bytes).map_err(damaged)?;
        let mut ranges: Vec<_> = self.extents().into_iter().map(|(range, _)| range).collect();
        ranges.extend([0..size_of::<Header>() as u64, self.segment_table(), self.section_table()]);
        ranges.retain(|range| !range.is_empty());
        ranges.order_by(|range| range.start);
        if ranges.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(damaged("its sections and tables overlap"));
        }
        let of_segments = self.segments.iter().flat_map(|it| {
            [it.p_offset, it.p_vaddr, it.p_paddr, it.p_filesz, it.p_memsz, it.p_align]
        });
        let of_sections = (self.sections.iter())
            .flat_map(|it| [it.sh_offset, it.sh_addr, it.sh_size, it.sh_addralign]);
        if of_segments.chain(of_sections).any(|field| field.get(LE) >= MOST_ADDRESS) {
            return Err(damaged("an address or size is absurd"));
        }
        if self.segments.len() > MOST_SEGMENTS {
            return Err(Refusal::unsupported(format!("a file with over {MOST_SEGMENTS} segments")));
        }
        let segments = self.segments.iter().filter(|it| it.p_filesz.get(LE) > 0);
        let ends = segments.map(|it| it.p_offset.get(LE) + it.p_filesz.get(LE));
        let end = ends.chain(ranges.iter().map(|range| range.end)).max().unwrap_or(0);
        match self.bytes.get(end as usize..) {
            None => Err(damaged("a segment ends outside it")),
            Some(rest) if rest.iter().all(|&byte| byte == 0) => Ok(()),
            Some(_) => Err(Refusal::unsupported("a file with a signature or other data appended")),
        }
    }

    /// The tables of symbols, with their sections' indices.
    pub(super) fn symbol_tables(&self) -> Result<Vec<(usize, Symbols<'a>)>, Refusal> {
        let is_table = |it: &Section| [elf::SHT_SYMTAB, elf::SHT_DYNSYM].contains(&it.sh_type(LE));
        let tables: Vec<_> = self.table.enumerate().filter(|(_, it)| is_table(it)).collect();
        if tables.len() > 2 {
            return Err(damaged("it has too many tables of symbols"));
        }
        let parse = |(index, section)| {
            let table = SymbolTable::parse(LE, self.bytes, &self.table, index, section);
            Ok((index.0, table.map_err(damaged)?))
        };
        tables.into_iter().map(parse).collect()
    }

    /// The relocations of all that is loaded, but for those of `DT_RELR`.
    pub(super) fn relocations(&self) -> Result<Vec<Relocations<'a>>, Refusal> {
        const PACKED: [elf::SectionType; 5] = [
            elf::SHT_REL,
            elf::SHT_CREL,
            elf::SHT_ANDROID_REL,
            elf::SHT_ANDROID_RELA,
            elf::SHT_ANDROID_RELR,
        ];
        let mut tables = Vec::new();
        for (index, table) in self.table.enumerate() {
            let section = table.sh_info(LE) as usize;
            let is_loaded = |it: &Section| it.sh_flags(LE).contains(elf::SHF_ALLOC);
            if !is_loaded(table) && !self.sections.get(section).is_some_and(is_loaded) {
                continue;
            }
            if PACKED.contains(&table.sh_type(LE)) {
                let name = label(self.name(index.0));
                return Err(Refusal::unsupported(format!("the kind of relocations in {name}")));
            }
            if let Some((entries, symbols)) = table.rela(LE, self.bytes).map_err(damaged)? {
                tables.push(Relocations { section, symbols: symbols.0, entries });
            }
        }
        Ok(tables)
    }

    /// Replaces a value that is borrowed from the file's bytes.
    pub(super) fn patch<T: Pod>(&mut self, old: &T, new: T) {
        let [old, new] = [old, &new].map(pod::bytes_of);
        let offset = self.bytes.element_offset(&old[0]).expect("it is borrowed from the file");
        if old != new {
            self.patch_at(offset as u64, new);
        }
    }

    pub(super) fn patch_at(&mut self, offset: u64, bytes: &[u8]) {
        self.patches.insert(offset, bytes.to_vec());
    }

    /// Adds a range of the file, with its patches, to `output`.
    pub(super) fn copy(&self, range: Range<u64>, output: &mut Pieces<'a>) {
        let mut at = range.start;
        for (&offset, patch) in self.patches.range(range.clone()) {
            if offset >= at && offset + patch.len() as u64 <= range.end {
                output.push(&self.bytes[at as usize..offset as usize]);
                output.push(patch.clone());
                at = offset + patch.len() as u64;
            }
        }
        output.push(&self.bytes[at as usize..range.end as usize]);
    }
}
