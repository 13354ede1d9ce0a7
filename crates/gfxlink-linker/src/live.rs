//! `--gc-sections`: a search in which sections are vertices and relocations are edges.

use crate::exports::is_exported;
use crate::ids::FileId;
use crate::kernel_copies::KernelCopies;
use crate::options::Options;
use crate::parse::Objects;
use crate::parse::sections::{Role, Section};
use crate::resolve::{Resolved, SectionFlags, Symbols};

/// Whether it is needed although no relocation leads to it.
fn is_root(section: &Section<'_>) -> bool {
    // A name without a dot can be reached through `__start_NAME`.
    section.retained
        || matches!(section.role, Role::Constructors | Role::Destructors)
        || !section.name.starts_with(b".")
}

/// These describe code without keeping it.
fn is_descriptive(section: &Section<'_>) -> bool {
    matches!(section.role, Role::Frames | Role::Unloaded)
}

pub(crate) fn collect_garbage(
    objects: &Objects<'_>,
    symbols: &Symbols<'_>,
    copies: &KernelCopies,
    kept: &SectionFlags,
    options: &Options,
) -> SectionFlags {
    let mut live = objects.par_map(|file, object| {
        let sections = object.sections.iter().zip(&kept[file]);
        sections.map(|(section, &kept)| kept && is_descriptive(section)).collect::<Vec<_>>()
    });
    let section_of = |resolved| match resolved {
        Resolved::In(file, spot) => Some((file, spot.section)),
        _ => None,
    };
    let named = options.roots.iter().filter_map(|name| symbols.table.find(name));
    let exported = symbols.table.definitions.ids().filter(|&id| is_exported(symbols, options, id));
    let mut pending: Vec<(FileId, u32)> = (named.chain(exported))
        .filter_map(|id| section_of(symbols.resolve_global(objects, id)))
        .collect();
    for copy in copies.iter().flatten().filter(|copy| copy.survives) {
        pending.extend([(copy.file, copy.descriptor_at.section), (copy.file, copy.code.section)]);
    }
    for (file, object) in objects.entries() {
        let roots = (0..).zip(&object.sections).filter(|(_, section)| is_root(section));
        pending.extend(roots.map(|(index, _)| (file, index)));
    }
    while let Some((file, index)) = pending.pop() {
        if !kept[file][index as usize] || std::mem::replace(&mut live[file][index as usize], true) {
            continue;
        }

        // The scan reports damaged relocations.
        let targets = (objects[file].relocations(index).flatten())
            .filter_map(|relocation| section_of(symbols.resolve(objects, file, relocation.symbol)));
        pending.extend(targets.filter(|&(file, index)| !live[file][index as usize]));
    }
    live
}
