//! A code object's version and target, which early files state in notes and later ones in the header.

use object::elf::Ident;

use super::{CodeObjectError, Result};
use crate::note::{Note, OWNER_AMD, TYPE_ISA_VERSION, TYPE_VERSION};
use crate::target::{Target, TargetError};

/// The ELF header's OS ABI in a file for the HSA runtime.
pub const OS_ABI_HSA: u8 = 64;

fn amd_note<'a>(notes: &[Note<'a>], kind: u32) -> Option<&'a [u8]> {
    notes.iter().find(|note| note.owner == OWNER_AMD && note.kind == kind).map(|note| note.data)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(super) fn version(ident: &Ident, notes: &[Note]) -> Result<u8> {
    if ident.os_abi.0 != OS_ABI_HSA {
        return Err(CodeObjectError::NotHsa(ident.os_abi.0));
    }
    match ident.abi_version {
        // The first compilers for version 3 did not mark it in the header.
        0 if notes.iter().any(Note::is_metadata) => Ok(3),
        0 if amd_note(notes, TYPE_VERSION).and_then(|data| word(data, 0)) == Some(1) => Ok(1),
        known @ 0..=4 => Ok(known + 2),
        newer => Err(CodeObjectError::NewerVersion(u32::from(newer) + 2)),
    }
}

pub(super) fn target(e_flags: u32, version: u8, notes: &[Note]) -> Result<Target, TargetError> {
    let from_flags = Target::from_e_flags(e_flags, version);
    let isa = amd_note(notes, TYPE_ISA_VERSION)
        .and_then(|data| Some((word(data, 4)?, word(data, 8)?, word(data, 12)?)));
    match (from_flags, isa) {
        (Err(_), Some((major, minor, stepping))) if version <= 2 => {
            target_of_isa_version(major, minor, stepping)
        }
        (from_flags, _) => from_flags,
    }
}

/// The target that the ISA version note of a version 1 or 2 file names.
///
/// # Errors
/// If no processor has this version.
pub fn target_of_isa_version(major: u32, minor: u32, stepping: u32) -> Result<Target, TargetError> {
    match (major, minor, stepping) {
        (8, 0, 0) => "gfx802".parse(),
        (8, 0, 4) => "gfx803".parse(),
        (9, 0, 1 | 3 | 5 | 7) => format!("gfx90{}:xnack+", stepping - 1).parse(),
        _ => format!("gfx{major}{minor}{stepping:x}").parse(),
    }
}

#[cfg(test)]
mod tests {
    use super::target_of_isa_version;

    #[test]
    fn old_steppings_name_todays_processors() {
        let name = |a, b, c| target_of_isa_version(a, b, c).unwrap().to_string();
        assert_eq!(name(8, 0, 0), "gfx802");
        assert_eq!(name(9, 0, 7), "gfx906:xnack+");
        assert_eq!(name(9, 0, 12), "gfx90c");
        assert!(target_of_isa_version(5, 0, 0).is_err());
    }
}
