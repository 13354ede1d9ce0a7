//! Sections and segments, as the loader needs them.

use gfxlink_abi::code_object::{CodeObject, Section, Segment};
use object::elf;

use super::{Findings, Rule, quoted};

pub(super) fn check(object: &CodeObject, findings: &mut Findings) {
    if object.sections().next().is_none() {
        findings.error(
            Rule::Sections,
            "it has no section headers, through which the loader finds everything",
        );
    }
    if let Some(null) = object.sections().find(|section| section.kind == elf::SHT_NULL.0) {
        findings.error(
            Rule::Sections,
            format!("section {} is of type SHT_NULL, which crashes the loader", null.index),
        );
    }

    let loads: Vec<_> =
        object.segments().filter(|segment| segment.kind == elf::PT_LOAD.0).collect();
    let Some(first) = loads.first() else {
        return findings.error(Rule::Segments, "it has no loadable segment");
    };
    if first.address != 0 {
        let effect = "so the loader computes relative relocations wrongly";
        findings.error(
            Rule::Segments,
            format!("its first segment is at {:#x}, not 0, {effect}", first.address),
        );
    }
    let end = |segment: &Segment| segment.address.saturating_add(segment.memory_size);
    if !loads.is_sorted_by(|earlier, later| end(earlier) <= later.address) {
        return findings.error(
            Rule::Segments,
            "its segments do not ascend, and the loader sizes its memory by the last",
        );
    }
    // The runtime is often not told the length, and takes it from the sections and their table.
    let length = CodeObject::extent(object.bytes()).unwrap_or(object.bytes().len()) as u64;
    let fits = |s: &Segment| {
        s.file_size <= s.memory_size
            && (s.file_size == 0 || s.offset.saturating_add(s.file_size) <= length)
    };
    if let Some(segment) = loads.iter().find(|segment| !fits(segment)) {
        findings.error(
            Rule::Segments,
            format!(
                "the segment at {:#x} has more bytes than the file or its memory",
                segment.address
            ),
        );
    }

    let is_loaded = |s: &Section| {
        s.flags & elf::SHF_ALLOC.0 != 0 && !s.data.is_empty() && s.kind == elf::SHT_PROGBITS.0
    };
    if let Some(section) =
        object.sections().filter(is_loaded).find(|section| !agrees(section, &loads))
    {
        let name = quoted(section.name());
        findings.error(
            Rule::Sections,
            format!("no segment loads the section {name} at the address that it states"),
        );
    }
}

fn agrees(section: &Section, loads: &[Segment]) -> bool {
    let below = &loads[..loads.partition_point(|segment| segment.address <= section.address)];
    below.last().is_some_and(|segment| {
        let start = section.address - segment.address;
        segment.offset.checked_add(start) == Some(section.offset)
            && start.saturating_add(section.size) <= segment.file_size
    })
}
