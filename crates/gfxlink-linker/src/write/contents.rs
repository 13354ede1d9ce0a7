//! Which symbols and frames of each file reach the output. This does not depend on the call graph,
//! so it is worked out beside the search for cycles, which has work for one thread only.

use super::frames::{self, TrimmedFrames};
use super::symbols::{self, SymbolLists};
use crate::Options;
use crate::diagnostic::Diagnostic;
use crate::program::Program;

pub(crate) struct Contents {
    pub(super) symbols: SymbolLists,
    pub(super) frames: TrimmedFrames,
    /// For each file whose frames are damaged, how.
    pub(super) damage: Vec<Diagnostic>,
}

impl Contents {
    pub(crate) fn new(program: &Program<'_>, options: &Options) -> Self {
        let of_files = program.objects.par_map(|file, _| {
            (symbols::choose(program, options, file), frames::trim_all(program, file))
        });
        let (lists, trimmed): (Vec<_>, Vec<_>) = of_files.into_iter().unzip();
        let (mut frames, mut damage) = (TrimmedFrames::default(), Vec::new());
        for result in trimmed {
            match result {
                Ok(sections) => frames.extend(sections),
                Err(diagnostic) => damage.push(*diagnostic),
            }
        }
        Self { symbols: SymbolLists::new(program, options, lists.into()), frames, damage }
    }
}
