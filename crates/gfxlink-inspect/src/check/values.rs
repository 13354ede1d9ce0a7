//! Metadata that is wrong by itself: overlapping arguments, impossible sizes, another target.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Dialect, Machine, Program};
use gfxlink_abi::note::{Note, OWNER_AMDGPU, TYPE_METADATA};
use gfxlink_abi::target::Target;

use super::{Findings, Rule};
use crate::kernel::stated::StatedNote;

/// Whether [`check`] is sure to find nothing. Arguments are most of a note, and the instances of a
/// template share theirs, so each list of them is read only once.
pub(super) fn is_sound(object: &CodeObject, notes: &[StatedNote]) -> bool {
    let is_sound = |note: &StatedNote| {
        let data = &without_repeated_arguments(note);
        let note = Note { owner: OWNER_AMDGPU, kind: TYPE_METADATA, data };
        let Ok(Some(reading)) = gfxlink_text::metadata::read_note(&note, object.version()) else {
            return false;
        };
        let mut findings = Findings::default();
        check(object, &reading.program, &mut findings);
        findings.list.is_empty()
    };
    let has_other_dialect = object.notes().iter().any(|it| Dialect::is_in(it) && !it.is_metadata());
    object.version() >= 3 && !notes.is_empty() && !has_other_dialect && notes.iter().all(is_sound)
}

fn without_repeated_arguments(note: &StatedNote) -> Vec<u8> {
    const EMPTY_LIST: u8 = 0x90;
    let (mut data, mut copied, mut seen) = (Vec::new(), 0, foldhash::HashSet::default());
    for kernel in note.kernels.iter().filter(|it| !seen.insert((it.arguments, it.kernarg_size))) {
        if let Some(start) = kernel.arguments.first().and_then(|it| note.data.element_offset(it)) {
            data.extend_from_slice(&note.data[copied..start]);
            data.push(EMPTY_LIST);
            copied = start + kernel.arguments.len();
        }
    }
    data.extend_from_slice(&note.data[copied..]);
    data
}

pub(super) fn check<'a>(object: &CodeObject, program: &'a Program, findings: &mut Findings<'a>) {
    let actual = object.target().ok();
    let stated = program.target.as_deref().and_then(|text| text.parse::<Target>().ok());
    if let Some((stated, actual)) = stated.zip(actual).filter(|(a, b)| a.processor != b.processor) {
        let message = format!("its metadata is for {stated}, but the loader takes it for {actual}");
        findings.about(None).warning(Rule::Metadata, message);
    }
    let mut alone = Program::new(program.dialect);
    alone.target = actual.map(|target| target.to_string());
    for kernel in program.kernels() {
        // The model's checks see one kernel at a time, less what has a rule of its own here.
        let mut copy = kernel.clone();
        (copy.name, copy.lds, copy.vgprs) = (None, None, None);
        alone.kernels = Some(vec![copy]);
        for problem in alone.check(&Machine::default()).iter().filter(|it| it.is_error()) {
            findings.about(kernel.name.as_deref()).error(Rule::Metadata, &problem.message);
        }
    }
}
