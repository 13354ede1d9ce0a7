//! Sections, and the directives that choose among them.

use std::collections::HashMap;

use object::elf;

use super::{Assembly, Step, Term};

/// With more, and their relocations, symbols would need extended section indices.
const MAX_SECTIONS: usize = 30_000;

pub(super) struct Section {
    pub(super) name: String,
    pub(super) kind: elf::SectionType,
    pub(super) flags: u64,
    pub(super) align: u64,
    pub(super) entry_size: u64,
    pub(super) bytes: Vec<u8>,
    /// Each is a place, a size in bytes, and what goes there.
    pub(super) relocations: Vec<(u64, usize, Term)>,
}

pub(super) struct Sections {
    pub(super) all: Vec<Section>,
    /// The bytes in all sections.
    pub(super) total: usize,
    by_name: HashMap<String, usize>,
    /// The current section and the one before it.
    chosen: [usize; 2],
    pushed: Vec<[usize; 2]>,
}

/// The type and flags that a section has by its name.
const BY_NAME: [(&str, elf::SectionType, &str); 5] = [
    (".text", elf::SHT_PROGBITS, "ax"),
    (".data", elf::SHT_PROGBITS, "aw"),
    (".rodata", elf::SHT_PROGBITS, "a"),
    (".bss", elf::SHT_NOBITS, "aw"),
    (".note", elf::SHT_NOTE, ""),
];

/// Names to which LLVM gives types and flags that this assembler does not.
const SPECIAL: &[&str] = &[
    ".init",
    ".fini",
    ".preinit_array",
    ".tdata",
    ".tbss",
    ".debug",
    ".comment",
    ".data1",
    ".rodata1",
    ".eh_frame",
    ".llvm",
    ".rela",
    ".symtab",
    ".strtab",
];

/// The type and flags of a section for which none are stated.
fn usual(name: &str) -> (elf::SectionType, u64) {
    let is_kin = |stem| match name.strip_prefix(stem) {
        Some(rest) => rest.is_empty() || rest.starts_with('.') || stem == ".note",
        None => false,
    };
    let found = BY_NAME.iter().find(|(stem, ..)| is_kin(*stem));
    found.map_or((elf::SHT_PROGBITS, 0), |row| (row.1, flag_bits(row.2).unwrap_or(0)))
}

fn flag_bits(letters: &str) -> Option<u64> {
    let bit = |letter| match letter {
        'a' => Some(elf::SHF_ALLOC),
        'w' => Some(elf::SHF_WRITE),
        'x' => Some(elf::SHF_EXECINSTR),
        'M' => Some(elf::SHF_MERGE),
        'S' => Some(elf::SHF_STRINGS),
        'e' => Some(elf::SHF_EXCLUDE),
        _ => None,
    };
    letters.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?.0))
}

impl Sections {
    pub(super) fn new() -> Self {
        let (all, by_name, pushed) = Default::default();
        let mut sections = Self { all, total: 0, by_name, chosen: [0; 2], pushed };
        sections.choose(".text");
        sections.all[0].align = 4;
        sections
    }

    pub(super) fn current(&mut self) -> &mut Section {
        &mut self.all[self.chosen[0]]
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn here(&self) -> Term {
        let offset = self.all[self.chosen[0]].bytes.len() as i64;
        Term { offset, section: Some(self.chosen[0]), symbol: None }
    }

    /// Goes to the section of `.ident` until the next pop, and says whether it is new.
    pub(super) fn enter_comment(&mut self) -> bool {
        self.pushed.push(self.chosen);
        let is_new = self.choose(".comment");
        (self.current().flags, self.current().entry_size) =
            (elf::SHF_MERGE.0 | elf::SHF_STRINGS.0, 1);
        is_new
    }

    /// Says whether the section is new.
    fn choose(&mut self, name: &str) -> bool {
        let count = self.all.len();
        let index = *self.by_name.entry(name.into()).or_insert(count);
        self.chosen = [index, self.chosen[0]];
        if index == count {
            let (name, (kind, flags)) = (name.into(), usual(name));
            let (bytes, relocations) = Default::default();
            self.all.push(Section {
                name,
                kind,
                flags,
                align: 1,
                entry_size: 0,
                bytes,
                relocations,
            });
        }
        index == count
    }
}

impl Assembly<'_> {
    /// Carries out a section directive, if `word` is one.
    pub(super) fn section(&mut self, word: &str) -> Step<bool> {
        match word {
            ".text" | ".data" | ".rodata" | ".bss" => drop(self.sections.choose(word)),
            ".section" => self.named_section()?,
            ".pushsection" => {
                self.sections.pushed.push(self.sections.chosen);
                self.named_section()?;
            }
            ".popsection" => match self.sections.pushed.pop() {
                Some(chosen) => self.sections.chosen = chosen,
                None => return Err(self.cursor.error("there is no .pushsection to undo").into()),
            },
            ".previous" => self.sections.chosen.reverse(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn named_section(&mut self) -> Step {
        let name = self.cursor.raw_string().unwrap_or_else(|| {
            let rest = self.cursor.rest();
            let name = &rest[..rest.find([',', ' ', '\t', '\n']).unwrap_or(rest.len())];
            self.cursor.at += name.len();
            name
        });
        let is_crowded = self.sections.all.len() >= MAX_SECTIONS;
        if is_crowded
            || name.is_empty()
            || name.contains(['\0', '\\'])
            || SPECIAL.iter().any(|s| name.starts_with(s))
        {
            return self.beyond();
        }
        let is_new = self.sections.choose(name);
        if !self.cursor.eat(",") {
            return Ok(());
        }
        let Some(flags) = self.cursor.raw_string().and_then(flag_bits) else {
            return self.beyond();
        };
        let kind = if self.cursor.eat(",") { Some(self.section_type()?) } else { None };
        let is_merged = flags & elf::SHF_MERGE.0 != 0;
        let entry_size = if is_merged { self.next_number()?.unwrap_or(0) } else { 0 };
        self.require(!is_merged || entry_size > 0)?;
        let section = self.sections.current();
        let stated = (kind.unwrap_or(section.kind), flags | usual(name).1, entry_size as u64);
        if is_new {
            (section.kind, section.flags, section.entry_size) = stated;
        }
        let is_same = stated == (section.kind, section.flags, section.entry_size);
        self.require(is_same)
    }

    fn section_type(&mut self) -> Step<elf::SectionType> {
        match (self.cursor.eat("@") || self.cursor.eat("%"), self.cursor.word()) {
            (true, "progbits") => Ok(elf::SHT_PROGBITS),
            (true, "nobits") => Ok(elf::SHT_NOBITS),
            (true, "note") => Ok(elf::SHT_NOTE),
            (true, "3") => Ok(elf::SHT_STRTAB),
            _ => self.beyond(),
        }
    }
}
