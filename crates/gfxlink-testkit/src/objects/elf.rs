//! A small writer of relocatable ELF files. It shares no code with the product.

use std::collections::HashMap;

pub(super) const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
pub(super) const STRTAB: u32 = 3;
const RELA: u32 = 4;
pub(super) const NOTE: u32 = 7;
pub(super) const NOBITS: u32 = 8;
pub(super) const GROUP: u32 = 17;
const STT_SECTION: u8 = 3;

/// What a relocation refers to.
#[derive(Clone)]
pub(super) enum Target {
    Name(String),
    Section(usize),
}

#[derive(Default)]
pub(super) struct Section {
    pub(super) name: String,
    pub(super) kind: u32,
    pub(super) flags: u64,
    pub(super) align: u64,
    pub(super) bytes: Vec<u8>,
    /// Offset, type, target and addend.
    pub(super) relocations: Vec<(u64, u32, Target, i64)>,
    /// A group's signature.
    pub(super) signature: Option<String>,
}

impl Section {
    pub(super) fn align_to(&mut self, align: u64) -> u64 {
        self.align = self.align.max(align);
        self.bytes.resize(self.bytes.len().next_multiple_of(align as usize), 0);
        self.bytes.len() as u64
    }

    /// Appends a field of `size` zeros under a relocation.
    pub(super) fn field(&mut self, size: usize, kind: u32, target: Target, addend: i64) {
        self.relocations.push((self.bytes.len() as u64, kind, target, addend));
        self.bytes.resize(self.bytes.len() + size, 0);
    }

    pub(super) fn word(&mut self, word: u32) {
        self.bytes.extend(word.to_le_bytes());
    }
}

#[derive(Clone, Default)]
pub(super) struct Symbol {
    pub(super) name: String,
    pub(super) binding: u8,
    pub(super) kind: u8,
    pub(super) visibility: u8,
    pub(super) section: u16,
    pub(super) value: u64,
    pub(super) size: u64,
}

pub(super) struct File {
    pub(super) sections: Vec<Section>,
    pub(super) symbols: Vec<Symbol>,
    by_name: HashMap<String, usize>,
}

fn add_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend(text.bytes().chain([0]));
    offset
}

impl File {
    pub(super) fn new() -> Self {
        Self { sections: vec![Section::default()], symbols: Vec::new(), by_name: HashMap::new() }
    }

    /// The index of the section with this name, which is added if it is new.
    pub(super) fn section(&mut self, name: &str, kind: u32, flags: u64) -> usize {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.sections.push(Section {
                name: name.into(),
                kind,
                flags,
                align: 1,
                ..Section::default()
            });
            self.sections.len() - 1
        })
    }

    /// Locals first, then globals, then the names that only relocations mention.
    fn symbol_table(&self) -> (Vec<Symbol>, HashMap<String, u32>) {
        let of_section =
            |index| Symbol { kind: STT_SECTION, section: index as u16, ..Symbol::default() };
        let mut symbols = vec![Symbol::default()];
        symbols
            .extend((1..self.sections.len()).map(of_section).chain(self.symbols.iter().cloned()));
        symbols.sort_by_key(|symbol| symbol.binding != 0);
        let mut indices: HashMap<_, _> = symbols.iter().map(|s| s.name.clone()).zip(0..).collect();
        for (_, _, target, _) in self.sections.iter().flat_map(|section| &section.relocations) {
            if let Target::Name(name) = target
                && !indices.contains_key(name)
            {
                indices.insert(name.clone(), symbols.len() as u32);
                symbols.push(Symbol { name: name.clone(), binding: 1, ..Symbol::default() });
            }
        }
        (symbols, indices)
    }

    pub(super) fn bytes(mut self, abi_version: u8, e_flags: u32) -> Vec<u8> {
        let (symbols, indices) = self.symbol_table();
        let (mut names, mut table) = (vec![0], Vec::new());
        for symbol in &symbols {
            table.extend(add_string(&mut names, &symbol.name).to_le_bytes());
            table.extend([symbol.binding << 4 | symbol.kind, symbol.visibility]);
            table.extend(symbol.section.to_le_bytes());
            table.extend([symbol.value, symbol.size].map(u64::to_le_bytes).as_flattened());
        }
        // Each section's link, info and entry size.
        let symtab = self.sections.len() as u32;
        let of_group =
            |section: &Section| section.signature.as_ref().map(|name| (symtab, indices[name], 4));
        let mut links: Vec<_> =
            self.sections.iter().map(|s| of_group(s).unwrap_or((0, 0, 0_u64))).collect();
        let made = |name: &str, kind, bytes| Section {
            name: name.into(),
            kind,
            align: 8,
            bytes,
            ..Section::default()
        };
        let mut extra = vec![made(".symtab", SYMTAB, table)];
        let locals = symbols.iter().filter(|symbol| symbol.binding == 0).count() as u32;
        links.push((0, locals, 24));
        for (index, section) in (0..).zip(&self.sections).filter(|s| !s.1.relocations.is_empty()) {
            let entry = |(offset, kind, target, addend): &(u64, u32, Target, i64)| {
                let symbol = match target {
                    Target::Name(name) => u64::from(indices[name]),
                    Target::Section(index) => *index as u64,
                };
                [*offset, symbol << 32 | u64::from(*kind), *addend as u64].map(u64::to_le_bytes)
            };
            let bytes = section.relocations.iter().flat_map(entry).flatten().collect();
            extra.push(made(&format!(".rela{}", section.name), RELA, bytes));
            links.push((symtab, index, 24));
        }
        self.sections.extend(extra);
        let strtab = self.sections.len();
        links[symtab as usize].0 = strtab as u32;
        self.sections.push(made(".strtab", STRTAB, Vec::new()));
        links.push((0, 0, 0));
        let name_offsets: Vec<_> =
            self.sections.iter().map(|s| add_string(&mut names, &s.name)).collect();
        self.sections[strtab].bytes = names;

        let (mut out, mut headers) = (vec![0; 64], vec![0; 64]);
        for (index, section) in self.sections.iter().enumerate().skip(1) {
            out.resize(out.len().next_multiple_of(section.align.min(256) as usize), 0);
            let (link, info, entry_size) = links[index];
            headers
                .extend([name_offsets[index], section.kind].map(u32::to_le_bytes).as_flattened());
            let place = [section.flags, 0, out.len() as u64, section.bytes.len() as u64];
            headers.extend(place.map(u64::to_le_bytes).as_flattened());
            headers.extend([link, info].map(u32::to_le_bytes).as_flattened());
            headers.extend([section.align, entry_size].map(u64::to_le_bytes).as_flattened());
            out.extend_from_slice(if section.kind == NOBITS { &[] } else { &section.bytes });
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let header = [
            &[0x7f, b'E', b'L', b'F', 2, 1, 1, 64, abi_version, 0, 0, 0, 0, 0, 0, 0][..],
            &[1, 0, 224, 0, 1, 0, 0, 0],
            [0, 0, out.len() as u64].map(u64::to_le_bytes).as_flattened(),
            &e_flags.to_le_bytes(),
            [64, 0, 0, 64, strtab as u16 + 1, strtab as u16].map(u16::to_le_bytes).as_flattened(),
        ]
        .concat();
        out[..64].copy_from_slice(&header);
        out.extend(headers);
        out
    }
}
