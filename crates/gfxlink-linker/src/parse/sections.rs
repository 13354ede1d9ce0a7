//! An object's sections, and the part that each plays in the link.

use std::borrow::Cow;

use gfxlink_abi::{compressed_section, info, note};
use object::{LittleEndian as LE, U32, elf};

use super::header::{SectionHeader, SectionTable};
use super::relocation::Rela;
use super::symbols::{Place, SymbolTable};
use super::{Damage, string_at};
use crate::diagnostic::text;
use crate::limits;
use crate::prefetch::fetch_with;

/// A constructor without a number runs after all that have one.
const UNNUMBERED: u32 = 1 << 16;

/// The variants that reach the output are in the order of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    ReadOnly,
    Frames,
    Code,
    Constructors,
    Destructors,
    Data,
    Zeroed,
    Unloaded,
    Metadata,
    Records,
    Ignored,
}

impl Role {
    pub(crate) fn is_loaded(self) -> bool {
        self < Self::Unloaded
    }

    pub(crate) fn is_copied(self) -> bool {
        self <= Self::Unloaded
    }
}

pub(crate) struct Section<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) role: Role,
    /// Garbage collection must not drop it.
    pub(crate) retained: bool,
    /// Its flags say that it holds strings of bytes, and that they may be merged.
    is_strings: bool,
    /// Owned if the file holds them compressed; empty for [`Role::Zeroed`].
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) relocations: &'a [Rela],
}

impl<'a> Section<'a> {
    pub(super) fn zeroed(name: &'a [u8], size: u64, align: u64) -> Result<Self, Damage> {
        if size > limits::SECTION_BYTES {
            return Err(format!(
                "its size of {size} is above the limit, {}",
                limits::SECTION_BYTES
            ));
        }
        let (bytes, align) = (Cow::Borrowed(&[][..]), checked_alignment(align)?);
        Ok(Self {
            name,
            role: Role::Zeroed,
            retained: false,
            is_strings: false,
            bytes,
            size,
            align,
            relocations: &[],
        })
    }

    pub(crate) fn empty() -> Self {
        Self::zeroed(b"", 0, 1).expect("it is within the limits")
    }

    pub(super) fn fetch_relocations(&self) {
        fetch_with(self.relocations, |raw| raw.r_offset);
    }

    pub(super) fn borrowed_bytes(&self) -> Option<&'a [u8]> {
        if let Cow::Borrowed(bytes) = self.bytes { Some(bytes) } else { None }
    }

    /// `.text.f` goes into `.text`, and so on. Any other name is kept.
    pub(crate) fn output_name(&self) -> &'a [u8] {
        let family: &[u8] = match self.role {
            Role::Constructors => return b".init_array",
            Role::Destructors => return b".fini_array",
            Role::Code => b".text",
            Role::ReadOnly => b".rodata",
            Role::Data => b".data",
            Role::Zeroed => b".bss",
            _ => return self.name,
        };
        match self.name.strip_prefix(family) {
            Some([] | [b'.', ..]) => family,
            _ => self.name,
        }
    }

    /// Whether it is a debug section that holds nothing but strings, which may move.
    pub(crate) fn has_mergeable_strings(&self) -> bool {
        self.is_strings
            && self.role == Role::Unloaded
            && self.name.starts_with(b".debug")
            && self.relocations.is_empty()
            && self.bytes.last() == Some(&0)
    }

    /// The `N` of `.init_array.N`.
    pub(crate) fn priority(&self) -> u32 {
        let last = self.name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        str::from_utf8(last).ok().and_then(|digits| digits.parse().ok()).unwrap_or(UNNUMBERED)
    }
}

pub(super) fn checked_alignment(align: u64) -> Result<u64, Damage> {
    if align.max(1).is_power_of_two() && align <= limits::ALIGNMENT {
        return Ok(align.max(1));
    }
    Err(format!("its alignment of {align} is not a power of two up to {}", limits::ALIGNMENT))
}

pub(super) fn read<'a>(
    table: &SectionTable<'a>,
    strip_debug: bool,
) -> Result<Vec<Section<'a>>, Damage> {
    let mut sections = Vec::with_capacity(table.headers.len());
    let mut file_bytes = 0;
    fetch_with(table.headers, |header| header.sh_name);
    for (index, header) in table.headers.iter().enumerate() {
        let name = string_at(table.names, header.sh_name.get(LE))
            .ok_or_else(|| format!("the name of section {index} is outside the string table"))?;
        let section = read_one(table, index, name, strip_debug);
        sections.push(section.map_err(|damage| format!("section {}: {damage}", text(name)))?);
        if index > 0 && header.sh_type.get(LE) != elf::SHT_NOBITS {
            file_bytes = header.sh_size.get(LE).saturating_add(file_bytes);
        }
    }
    // Sections that share bytes would let a small file ask for any amount of work.
    if file_bytes > table.file.len() as u64 {
        return Err("its sections are larger than the file".into());
    }
    for (index, header) in table.headers.iter().enumerate() {
        let kind = header.sh_type.get(LE);
        if !matches!(kind, elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL) {
            continue;
        }
        let target = sections.get_mut(header.sh_info.get(LE) as usize);
        let target = target.filter(|target| target.relocations.is_empty());
        let target = target.ok_or_else(|| format!("section {index} relocates no section"))?;
        if kind == elf::SHT_RELA {
            target.relocations = table.array(index)?;
        } else if target.role != Role::Ignored {
            let name = text(target.name);
            return Err(format!(
                "section {name}: only RELA relocations are read; do not use -Wa,--crel"
            ));
        }
    }
    Ok(sections)
}

fn read_one<'a>(
    table: &SectionTable<'a>,
    index: usize,
    name: &'a [u8],
    strip_debug: bool,
) -> Result<Section<'a>, Damage> {
    let header = &table.headers[index];
    let (flags, align) = (header.sh_flags.get(LE), header.sh_addralign.get(LE));
    let role = if index == 0 { Role::Ignored } else { role(header, name, strip_debug)? };
    let retained = flags.contains(elf::SHF_GNU_RETAIN);
    if role == Role::Ignored || header.sh_type.get(LE) == elf::SHT_NOBITS {
        let is_empty = role != Role::Zeroed;
        let (size, align) = if is_empty { (0, 1) } else { (header.sh_size.get(LE), align) };
        return Ok(Section { role, retained, ..Section::zeroed(name, size, align)? });
    }
    let bytes = table.bytes(index)?;
    let (bytes, align) = match flags.contains(elf::SHF_COMPRESSED) {
        true if role == Role::Unloaded => {
            let inflated = compressed_section::inflate(bytes).map_err(|cause| cause.to_string())?;
            (Cow::Owned(inflated.bytes), inflated.align)
        }
        true => return Err("only debug sections can be compressed".into()),
        false => (Cow::Borrowed(bytes), align),
    };
    let is_foreign = |note: Result<note::Note<'_>, _>| note.is_ok_and(|note| !note.is_metadata());
    let role = if role == Role::Metadata && note::notes(&bytes).all(is_foreign) {
        Role::Ignored
    } else {
        role
    };
    let (size, align) = (bytes.len() as u64, checked_alignment(align)?);
    let is_strings = flags.contains(elf::SHF_MERGE | elf::SHF_STRINGS)
        && header.sh_entsize.get(LE) == 1
        && align == 1;
    Ok(Section { name, role, retained, is_strings, bytes, size, align, relocations: &[] })
}

fn role(header: &SectionHeader, name: &[u8], strip_debug: bool) -> Result<Role, Damage> {
    let (kind, flags) = (header.sh_type.get(LE), header.sh_flags.get(LE));
    let (writable, code) = (flags.contains(elf::SHF_WRITE), flags.contains(elf::SHF_EXECINSTR));
    Ok(match kind {
        _ if name == info::SECTION.as_bytes() || name == info::STRING_SECTION.as_bytes() => {
            Role::Records
        }
        elf::SHT_NOTE => Role::Metadata,
        _ if flags.contains(elf::SHF_EXCLUDE) => Role::Ignored,
        _ if !flags.contains(elf::SHF_ALLOC) => {
            let unwanted = matches!(name, b".note.GNU-stack" | b".AMDGPU.gpr_maximums")
                || strip_debug && name.starts_with(b".debug");
            if kind == elf::SHT_PROGBITS && !unwanted { Role::Unloaded } else { Role::Ignored }
        }
        _ if flags.contains(elf::SHF_TLS) => return Err("a GPU has no thread-local data".into()),
        _ if writable && code => return Err("it is both writable and executable".into()),
        elf::SHT_NOBITS => Role::Zeroed,
        _ if code => Role::Code,
        _ if kind == elf::SHT_INIT_ARRAY || name.starts_with(b".init_array") => Role::Constructors,
        _ if kind == elf::SHT_FINI_ARRAY || name.starts_with(b".fini_array") => Role::Destructors,
        _ if name == b".eh_frame" => Role::Frames,
        _ if writable => Role::Data,
        _ => Role::ReadOnly,
    })
}

/// A COMDAT group: of all groups with one signature, only the first is linked.
pub(crate) struct Group<'a> {
    pub(crate) signature: &'a [u8],
    members: &'a [U32<LE>],
}

impl<'a> Group<'a> {
    pub(crate) fn of(signature: &'a [u8], only_member: &'a U32<LE>) -> Self {
        Self { signature, members: std::slice::from_ref(only_member) }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|member| member.get(LE) as usize)
    }
}

pub(super) fn groups<'a>(
    table: &SectionTable<'a>,
    sections: &[Section<'a>],
    symbols: &SymbolTable<'a>,
) -> Result<Vec<Group<'a>>, Damage> {
    let mut groups = Vec::new();
    for (index, header) in table.headers.iter().enumerate() {
        if header.sh_type.get(LE) != elf::SHT_GROUP {
            continue;
        }
        let damaged = || format!("the section group {index} is damaged");
        let (flags, members) = table.array::<U32<LE>>(index)?.split_first().ok_or_else(damaged)?;
        let symbol = header.sh_info.get(LE);
        let is_section = |member: &U32<LE>| (member.get(LE) as usize) < table.headers.len();
        if symbol as usize >= symbols.len() || !members.iter().all(is_section) {
            return Err(damaged());
        }
        let signature = match (symbols.name(symbol), symbols.place(symbol)) {
            ([], Place::Section(spot)) => sections[spot.section as usize].name,
            (name, _) => name,
        };
        if flags.get(LE) & elf::GRP_COMDAT.0 != 0 {
            groups.push(Group { signature, members });
        }
    }
    Ok(groups)
}
