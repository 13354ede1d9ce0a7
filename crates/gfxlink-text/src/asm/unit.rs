//! A file with every directive understood: the step that all uses of assembly share.

use gfxlink_abi::code_object::Setup;
use gfxlink_abi::header::Field;
use gfxlink_abi::info::{Builder, Function};
use gfxlink_abi::metadata::Machine;
use gfxlink_abi::problem::Problem;

use super::meaning::Meaning;
use super::parse::File;
use super::platform::Platform;
use super::probe::Run;

pub(super) struct Effect {
    /// The directive's place in the file's list.
    pub(super) index: usize,
    pub(super) at: usize,
    pub(super) meaning: Meaning,
}

pub(super) struct Unit {
    /// In the order in which they happen.
    pub(super) effects: Vec<Effect>,
    /// The merged records of `.amdgpu.info`.
    pub(super) functions: Vec<Function>,
    pub(super) machine: Machine,
}

impl Unit {
    pub(super) fn new(
        file: &File,
        runs: &[Run],
        platform: &Platform,
    ) -> Result<Self, Vec<Problem>> {
        let (mut effects, mut problems) = (Vec::new(), Vec::new());
        let (mut builder, mut blocks) = (Builder::default(), Vec::new());
        let mut machine = Machine::default();
        machine.target = platform.target;
        for Run { index, directive } in runs {
            let at = directive.span.start;
            match Meaning::of(file, directive, platform) {
                Ok(Meaning::Function(function)) => {
                    blocks.push(at);
                    if let Err(conflict) = builder.add(function) {
                        let problem = Problem::error(at, conflict.to_string());
                        problems
                            .push(problem.with_related(blocks[conflict.first_block], "the first"));
                    }
                }
                Ok(meaning) => {
                    if let Meaning::Header { kernel: Some(name), header } = &meaning {
                        machine.add_kernel(name, Setup::Header(&header.0));
                    }
                    effects.push(Effect { index: *index, at, meaning });
                }
                Err(found) => problems.extend(found),
            }
        }
        let functions = builder.finish();
        if problems.is_empty() { Ok(Self { effects, functions, machine }) } else { Err(problems) }
    }

    /// What is wrong with the metadata and headers. Only a lone block must list every header.
    pub(super) fn findings(&self) -> Vec<Problem> {
        let blocks = self.effects.iter().filter(|e| matches!(e.meaning, Meaning::Metadata { .. }));
        let mut target_only = Machine::default();
        target_only.target = self.machine.target;
        let machine = if blocks.clone().count() == 1 { &self.machine } else { &target_only };
        let is_vague = |effect: &&Effect| matches!(&effect.meaning, Meaning::Header { header, .. } if header.get(Field::MACHINE_MAJOR) == 0);
        let vague = self.effects.iter().find(is_vague).filter(|_| self.machine.target.is_none());
        let message = "the header's machine version is 0: name the processor with --mcpu";
        let warning = vague.map(|effect| Problem::warning(effect.at, message));
        blocks.flat_map(|effect| effect.meaning.findings(machine)).chain(warning).collect()
    }
}
