//! Metadata notes, which the runtime merges and, in some cases, drops without a word.

use foldhash::{HashMap, HashMapExt};
use gfxlink_abi::code_object::CodeObject;
use object::elf;

use super::{Findings, Rule};
use crate::kernel::stated::{Stated, StatedNote};

pub(super) fn check<'a>(object: &CodeObject, notes: &'a [StatedNote], findings: &mut Findings<'a>) {
    let kept = without_dropped(object, notes, findings.about(None));
    let kernels = || kept.iter().flat_map(|note| &note.kernels);

    let mut by_name = HashMap::new();
    for kernel in kernels() {
        // Copies of one template's entry do no harm while they agree.
        if by_name.insert(&kernel.name, kernel).is_some_and(|earlier: &Stated| earlier != kernel) {
            let message =
                "the metadata lists it twice with different values, and the runtime takes the last";
            findings.about(Some(&kernel.name)).error(Rule::DuplicateKernel, message);
        }
    }

    let arrays = [
        (elf::SHT_INIT_ARRAY, "init", "constructors"),
        (elf::SHT_FINI_ARRAY, "fini", "destructors"),
    ];
    for (section_type, kind, what) in arrays {
        let has_array =
            object.sections().any(|section| section.kind == section_type.0 && section.size > 0);
        if has_array && !kernels().any(|kernel| kernel.kind == kind.as_bytes()) {
            let message = format!("it has {what}, but no kernel of kind `{kind}` to run them");
            findings.about(None).error(Rule::Constructors, message);
        }
    }
}

fn without_dropped<'n, 'a>(
    object: &CodeObject,
    notes: &'n [StatedNote<'a>],
    findings: &mut Findings,
) -> Vec<&'n StatedNote<'a>> {
    let segments = object.segments().filter(|segment| segment.kind == elf::PT_NOTE.0);
    let mut segments: Vec<_> =
        segments.map(|s| (s.offset, s.offset.saturating_add(s.file_size))).collect();
    segments.sort_unstable();
    let in_segment = |note: &StatedNote| {
        let offset = note.data.first().and_then(|byte| object.bytes().element_offset(byte));
        let offset = offset.unwrap_or(0) as u64;
        segments[..segments.partition_point(|&(start, _)| start <= offset)]
            .last()
            .is_some_and(|&(_, end)| offset < end)
    };
    let reads_only_segments = notes.iter().any(in_segment);

    let (mut kept, mut has_printf) = (Vec::<&StatedNote>::new(), false);
    for (index, note) in notes.iter().enumerate() {
        let reason = if reads_only_segments && !in_segment(note) {
            "it lies in no PT_NOTE segment, while another does"
        } else if kept.first().is_some_and(|first| first.version != note.version) {
            "its amdhsa.version differs from the first note's"
        } else if has_printf && note.has_printf {
            "an earlier note also has amdhsa.printf"
        } else {
            has_printf |= note.has_printf;
            kept.push(note);
            continue;
        };
        let (number, lost) = (index + 1, note.kernels.len());
        let message =
            format!("the runtime drops metadata note {number} ({lost} of the kernels): {reason}");
        if lost > 0 || note.has_printf {
            findings.error(Rule::DroppedNote, message);
        } else {
            findings.warning(Rule::DroppedNote, message);
        }
    }
    kept
}
