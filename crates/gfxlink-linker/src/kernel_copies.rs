//! Finding kernels: each one's descriptor, code and metadata entry, all from one file.

use gfxlink_abi::descriptor::Descriptor;
use gfxlink_abi::relocation::Type;
use gfxlink_abi::sort::Sort;
use hashbrown::HashMap;
use object::elf;

use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{FileId, IdVec};
use crate::parse::metadata::KernelEntry;
use crate::parse::relocation::{ByOffset, Relocation};
use crate::parse::sections::Role;
use crate::parse::symbols::{Place, Spot};
use crate::parse::{Damage, Object, Objects};
use crate::prefetch::fetch_each;
use crate::report::Report;
use crate::resolve::{Definition, Resolved, SectionFlags, Symbols};

const DESCRIPTOR_SUFFIX: &[u8] = gfxlink_abi::code_object::DESCRIPTOR_SUFFIX.as_bytes();

/// One file's copy of a kernel.
pub(crate) struct KernelCopy {
    pub(crate) file: FileId,
    /// The descriptor's symbol.
    pub(crate) symbol: u32,
    pub(crate) descriptor_at: Spot,
    pub(crate) descriptor: Descriptor,
    pub(crate) code: Spot,
    /// The index of its metadata entry. Assembly kernels may have none.
    entry: Option<u32>,
    /// False for a copy that lost to another file's.
    pub(crate) survives: bool,
}

/// Each file's copies, in the order of their descriptors.
pub(crate) type KernelCopies = IdVec<FileId, Vec<KernelCopy>>;

impl KernelCopy {
    pub(crate) fn entry<'s, 'a>(&self, objects: &'s Objects<'a>) -> Option<&'s KernelEntry<'a>> {
        self.entry.map(|index| &objects[self.file].metadata.kernels[index as usize])
    }

    /// Its place among the kernels of its file's note.
    pub(crate) fn rank(&self) -> u32 {
        self.entry.unwrap_or(u32::MAX)
    }

    pub(crate) fn name<'a>(&self, objects: &Objects<'a>) -> &'a [u8] {
        let listed = self.entry(objects).map(|entry| entry.name).filter(|name| !name.is_empty());
        listed.unwrap_or_else(|| {
            let symbol = objects[self.file].symbols.name(self.symbol);
            symbol.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(symbol)
        })
    }
}

pub(crate) fn find(
    objects: &Objects<'_>,
    symbols: &Symbols<'_>,
    kept: &SectionFlags,
    report: &mut Report,
) -> Result<KernelCopies, Report> {
    let found = objects.par_map(|file, _| {
        Finder { objects, symbols, file, kept: &kept[file], relocations: HashMap::new() }.copies()
    });
    let copies: KernelCopies = report.gather(found)?.into();
    check_local_names(objects, symbols, &copies, report);
    Ok(copies)
}

struct Finder<'s, 'a> {
    objects: &'s Objects<'a>,
    symbols: &'s Symbols<'a>,
    file: FileId,
    kept: &'s [bool],
    relocations: HashMap<u32, ByOffset<'a>>,
}

impl Finder<'_, '_> {
    fn copies(mut self) -> Result<Vec<KernelCopy>, Box<Diagnostic>> {
        let object = &self.objects[self.file];
        object.fetch();
        fetch_each(object.metadata.kernels.iter().map(|entry| entry.symbol.first().copied()));
        let mut listed = HashMap::with_capacity(object.metadata.kernels.len());
        for (index, entry) in object.metadata.kernels.iter().enumerate() {
            if listed.insert(entry.symbol, index as u32).is_some() {
                let name = quoted(entry.symbol);
                return Err(object.damaged(format!("the metadata note lists {name} twice")));
            }
        }
        let mut copies = Vec::with_capacity(listed.len());
        for symbol in object.symbols.defined() {
            let Some(at) = data_symbol(object, symbol) else { continue };
            let name = object.symbols.name(symbol);
            let entry = listed.remove(name);
            if entry.is_some() || name.ends_with(DESCRIPTOR_SUFFIX) && is_sized(object, symbol) {
                copies.push(self.copy(symbol, at, entry).map_err(|damage| {
                    object.damaged(format!("the kernel descriptor {}: {damage}", quoted(name)))
                })?);
            }
        }
        if let Some(name) = listed.keys().min() {
            let message =
                format!("the metadata note lists {}, which is no descriptor", quoted(name));
            return Err(object.damaged(message));
        }
        copies.order_by(|copy| copy.descriptor_at);
        let overlap = |pair: &&[KernelCopy]| {
            pair[0].descriptor_at.plus(Descriptor::SIZE as i64) > pair[1].descriptor_at
        };
        match copies.windows(2).find(overlap) {
            Some(pair) => Err(object.damaged(format!(
                "the kernel descriptor {} overlaps another",
                quoted(object.symbols.name(pair[1].symbol))
            ))),
            None => Ok(copies),
        }
    }

    fn copy(&mut self, symbol: u32, at: Spot, entry: Option<u32>) -> Result<KernelCopy, Damage> {
        let (file, object) = (self.file, &self.objects[self.file]);
        let section = object.section(at.section);
        let bytes = section.bytes.get(at.offset as usize..).unwrap_or_default();
        let descriptor = Descriptor::read(bytes).ok_or("it is truncated")?;
        let field = at.plus(Descriptor::ENTRY_OFFSET_AT as i64);
        let relocations = self
            .relocations
            .entry(at.section)
            .or_insert_with(|| ByOffset::new(section.relocations));
        let (code, named) = match relocations.find(field.offset) {
            None => (at.plus(descriptor.entry_offset()), None),
            Some(raw) => {
                let entry = Relocation::read(raw, section.bytes.len(), object.symbols.len())?;
                if entry.kind != Type::Rel64 {
                    return Err(format!("an {} cannot lead to its code", entry.kind.name()));
                }
                let Place::Section(spot) = object.symbols.place(entry.symbol) else {
                    return Err("its code is not in this file".into());
                };
                let distance = entry.addend.wrapping_sub(Descriptor::ENTRY_OFFSET_AT as i64);
                (spot.plus(distance), Some((entry.symbol, spot)))
            }
        };
        let code_section = object.section(code.section);
        if code_section.role != Role::Code || code.offset > code_section.size {
            return Err("it does not lead to code".into());
        }
        if !at.offset.is_multiple_of(Descriptor::SIZE as u64)
            || !code.offset.is_multiple_of(Descriptor::ENTRY_ALIGN)
        {
            return Err("it must be aligned to 64 bytes, and its code to 256".into());
        }
        let has_code = self.kept[code.section as usize];
        let survives = self.kept[at.section as usize]
            && self.symbols.wins(file, object, symbol)
            && (has_code || symbol >= object.symbols.first_global);
        let is_own = |(symbol, spot)| {
            self.symbols.resolve(self.objects, file, symbol) == Resolved::In(file, spot)
        };
        if survives && !(has_code && named.is_none_or(is_own)) {
            return Err("it is linked, but another file's code replaces the kernel's; \
                        give the kernel the same linkage in every file"
                .into());
        }
        Ok(KernelCopy { file, symbol, descriptor_at: at, descriptor, code, entry, survives })
    }
}

#[inline]
fn data_symbol(object: &Object<'_>, symbol: u32) -> Option<Spot> {
    let is_data = object.symbols.get(symbol).st_type() == elf::STT_OBJECT;
    match object.symbols.place(symbol) {
        Place::Section(spot) if is_data && object.section(spot.section).role.is_loaded() => {
            Some(spot)
        }
        _ => None,
    }
}

fn is_sized(object: &Object<'_>, symbol: u32) -> bool {
    object.symbols.size(symbol) == Descriptor::SIZE as u64
}

/// The runtime finds only global descriptors, so local ones become global, and must not collide.
fn check_local_names(
    objects: &Objects<'_>,
    symbols: &Symbols<'_>,
    copies: &KernelCopies,
    report: &mut Report,
) {
    let mut promoted = HashMap::new();
    for copy in copies.iter().flatten().filter(|copy| copy.survives) {
        let object = &objects[copy.file];
        if copy.symbol >= object.symbols.first_global {
            continue;
        }
        let name = object.symbols.name(copy.symbol);
        let global = symbols.table.find(name).map(|id| symbols.table.definitions[id]);
        let other = match global {
            Some(Definition::Symbol(file, _)) => Some(file),
            _ => promoted.insert(name, copy.file),
        };
        if let Some(other) = other {
            let (kernel, other) = (copy.name(objects), objects[other].name);
            let message =
                format!("{other} and {} both have a kernel named {}", object.name, quoted(kernel));
            report.error(|| {
                Diagnostic::new(Cause::DuplicateSymbol, message)
                    .kernel(kernel)
                    .symbol(kernel)
                    .note("the runtime finds a kernel by its name, even a local one")
                    .help("rename one of them")
            });
        }
    }
}
