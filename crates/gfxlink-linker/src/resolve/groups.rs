//! Which copy of each COMDAT group is linked.
//!
//! The first wins, with one exception. A finished kernel's descriptor covers the copies of inline
//! functions that its own compiler made, and no others. So its file keeps them, and the vtables that
//! lead to them, as private copies if another file has the group too.

use hashbrown::HashSet;

use super::SectionFlags;
use crate::ids::{FileId, IdVec};
use crate::parse::sections::{Group, Role};
use crate::parse::{Object, Objects};

/// Vtables, construction vtables and tables of vtables.
const VTABLE_PREFIXES: [&[u8]; 3] = [b"_ZTV", b"_ZTC", b"_ZTT"];

pub(super) struct Choice {
    pub(super) kept: SectionFlags,
    /// For each file, the kept sections whose symbols no other file may see, in order.
    pub(super) private: IdVec<FileId, Vec<u32>>,
}

pub(super) fn choose(objects: &Objects<'_>) -> Choice {
    let kept_sections = |object: &Object<'_>| -> Vec<bool> {
        object.sections.iter().map(|section| section.role.is_copied()).collect()
    };
    let mut kept = objects.par_map(|_, object| kept_sections(object));
    let mut private = IdVec::filled(Vec::new(), objects.len());
    let (mut seen, mut copies) = (HashSet::<&[u8]>::new(), Vec::new());
    for (file, object) in objects.entries() {
        let kernels = finished_kernels(object);
        for group in &object.groups {
            if !kernels.is_empty() && !kernels.contains(group.signature) && can_copy(object, group)
            {
                copies.push((file, group));
            } else if !seen.insert(group.signature) {
                group.members().for_each(|member| kept[file][member] = false);
            }
        }
    }
    // These come last, so that code with records calls a copy that has one.
    for (file, group) in copies.into_iter().filter(|(_, group)| !seen.insert(group.signature)) {
        private[file].extend(group.members().map(|member| member as u32));
    }
    private.iter_mut().for_each(|sections| sections.sort_unstable());
    Choice { kept, private }
}

fn finished_kernels<'a>(object: &Object<'a>) -> HashSet<&'a [u8]> {
    let suffix = gfxlink_abi::code_object::DESCRIPTOR_SUFFIX.as_bytes();
    let entries = if object.is_finished() { &object.metadata.kernels[..] } else { &[] };
    entries.iter().map(|entry| entry.symbol.strip_suffix(suffix).unwrap_or(entry.name)).collect()
}

/// Whether a program cannot tell two copies from one, except by comparing addresses.
fn can_copy(object: &Object<'_>, group: &Group<'_>) -> bool {
    let roles = || group.members().map(|member| object.sections[member].role);
    let is_constant = |role: Role| !role.is_loaded() || matches!(role, Role::Code | Role::ReadOnly);
    VTABLE_PREFIXES.iter().any(|prefix| group.signature.starts_with(prefix))
        || roles().any(|role| role == Role::Code) && roles().all(is_constant)
}
