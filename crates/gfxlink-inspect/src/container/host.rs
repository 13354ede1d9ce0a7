//! Executables, libraries and objects for the CPU: ELF, PE and COFF.

use object::{Object, ObjectSection};

use super::part::{Content, Expect, Label, Part, label};
use super::{ContainerError, Packing, bundle, kpack};

/// PE cuts the names of sections to eight bytes.
const SERIES_SECTIONS: &[&str] = &[".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.of"];
const KPACK_SECTIONS: &[&str] = &[".rocm_kpack_ref", ".kpackrf"];

pub(super) fn parts(bytes: &[u8]) -> Vec<Part<'_>> {
    let whole = Part { label: Label::None, content: Content::Plain(bytes, Expect::Embedded) };
    match object::File::parse(bytes) {
        Ok(file) if file.sections().next().is_some() => {
            file.sections().filter_map(|section| part(bytes, &section)).collect()
        }
        // The other formats' magics are so short that any file can start with one.
        Err(cause) if bytes.starts_with(b"\x7fELF") => {
            vec![Part::unreadable(ContainerError::Host(cause.to_string())), whole]
        }
        _ => vec![whole],
    }
}

fn part<'a>(bytes: &'a [u8], section: &object::Section) -> Option<Part<'a>> {
    let (offset, size) = section.file_range().filter(|&(_, size)| size > 0)?;
    let name = label(section.name_bytes().unwrap_or_default());
    let is_debug = [".debug_", ".zdebug_"].iter().any(|prefix| name.starts_with(prefix));
    let expect = match name.as_bytes().strip_prefix(bundle::MAGIC) {
        Some(_) => Expect::for_triple(&name),
        None if is_debug => return None,
        // Programs that know nothing of HCC also have a section of this name.
        None if name == ".kernel" => Expect::Anything,
        None if SERIES_SECTIONS.contains(&&*name) => Expect::Series,
        None => Expect::Embedded,
    };
    let content = match Content::within(bytes, offset, size, expect) {
        Content::Plain(data, _) if KPACK_SECTIONS.contains(&&*name) => kpack::reference(data),
        content => content,
    };
    let part = Part::step(&name, content);
    Some(match name.as_bytes().strip_prefix(bundle::MAGIC) {
        Some(id) => part.entry(Packing::Images, label(id), 0),
        None => part,
    })
}
