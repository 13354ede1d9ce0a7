//! Metadata that is wrong by itself: overlapping arguments, impossible sizes, another target.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Machine, Program};
use gfxlink_abi::target::Target;

use super::{Findings, Rule};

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
