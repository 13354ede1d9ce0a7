//! An explanation from a kernel's instructions.

use gfxlink_isa::{Banks, File, Mention, Obstacle, Registers};

use super::{Basis, Demand, Explanation, Frame, Peak};
use crate::code::Code;
use crate::kernel::Kernel;
use crate::source::DebugInfo;

/// Further places that cannot be followed, or frames that cannot be measured, are left out.
const MAX_LISTED: usize = 10;
const STACK_POINTER: Registers = Registers { file: File::Scalar, first: 32, count: 1 };
/// The compiler's total for a chain of calls is rounded up by less than this.
const STACK_ALIGNMENT: u32 = 16;

struct Reader<'r> {
    code: &'r Code<'r>,
    debug: Option<&'r DebugInfo<'r>>,
    /// The kernel first, and the nearest functions next.
    reached: Vec<usize>,
}

pub(super) fn explain<'r>(
    code: &'r Code<'r>,
    debug: Option<&'r DebugInfo<'r>>,
    root: usize,
    kernel: &Kernel,
) -> Explanation {
    let program = code.program();
    let reader = Reader { code, debug, reached: program.reach(root) };
    let with_frames = |path: Vec<usize>| {
        path.into_iter().map(|at| reader.frame(at, code.function(at).frame.possible)).collect()
    };
    let [vgprs, agprs, sgprs] = File::ALL.map(|file| reader.registers(file));
    let mut explanation = Explanation {
        basis: Basis::Code,
        finished: !kernel.unlinked,
        functions: reader.reached.len(),
        vgprs,
        agprs,
        sgprs,
        recursion: with_frames(program.cycle(root)),
        dynamic_frame: with_frames(program.path(root, |at| code.function(at).frame.is_dynamic)),
        reserved_lds: kernel.lds,
        unfollowed: reader.unfollowed(),
        ..Explanation::default()
    };
    reader.add_stack(kernel, &mut explanation);
    explanation
}

impl Reader<'_> {
    fn frame(&self, function: usize, own: u32) -> Frame {
        let location = self.code.location(function);
        Frame {
            function: self.code.symbol(function),
            source: self
                .debug
                .zip(location)
                .and_then(|(debug, location)| debug.first_line(location)),
            own,
            address: location.map(|location| location.address),
            ..Frame::default()
        }
    }

    fn registers(&self, file: File) -> Demand {
        let own = |at: usize| self.code.function(at).count(file);
        let largest_but = |excluded: Option<usize>| {
            // Of equals, the last maximum of the reversed list is the nearest to the kernel.
            let others = self.reached.iter().rev().copied().filter(|&at| Some(at) != excluded);
            let goal = others.max_by_key(|&at| own(at)).filter(|&at| own(at) > 0);
            let path = self.code.program().path(self.reached[0], |at| Some(at) == goal);
            (
                goal,
                goal.map_or(0, own),
                path.into_iter().map(|at| self.frame(at, own(at))).collect(),
            )
        };
        let (culprit, amount, chain) = largest_but(None);
        let (_, next_amount, next_chain) = largest_but(culprit);
        let peak = culprit.and_then(|at| self.peak(self.code.function(at).highest[file as usize]?));
        Demand { amount, chain, next_amount, next_chain, next_occupancy: None, peak }
    }

    fn peak(&self, Mention { address, registers }: Mention) -> Option<Peak> {
        let location = self.code.image().locate(address)?;
        Some(Peak {
            registers: registers.to_string(),
            address: location.address,
            source: self.debug.and_then(|debug| debug.line(location)),
            inlined: self.debug.map(|debug| debug.inlined_at(location)).unwrap_or_default(),
        })
    }

    /// A function that calls nothing never moves the stack pointer, so only its stores to fixed
    /// places show. But the compiler's total is exact, and if only one such function has a frame,
    /// that holds the rest.
    fn add_stack(&self, kernel: &Kernel, explanation: &mut Explanation) {
        let (program, root) = (self.code.program(), self.reached[0]);
        let total =
            |path: &[(usize, u32)]| path.iter().fold(0, |sum: u32, it| sum.saturating_add(it.1));
        let deepest = |known: Option<(usize, u32)>, without| {
            let known = |at| known.filter(|it| it.0 == at).map(|it| it.1);
            program.deepest_path(
                root,
                |at| known(at).unwrap_or(self.code.function(at).frame.possible),
                without,
            )
        };
        let calls_unknown = |&at: &usize| self.code.function(at).unknown_call().is_some();
        let is_exact = kernel.dynamic_stack != Some(true)
            && explanation.recursion.is_empty()
            && explanation.dynamic_frame.is_empty()
            && !self.reached.iter().any(calls_unknown);
        let mut known = None;
        if is_exact && self.reached.len() == 1 {
            known = Some((root, kernel.scratch));
        } else if is_exact
            && kernel.scratch.saturating_sub(total(&deepest(None, None))) >= STACK_ALIGNMENT
        {
            let leaves: Vec<_> = self.reached[1..]
                .iter()
                .copied()
                .filter(|&at| self.is_leaf_with_frame(at))
                .collect();
            if let [leaf] = leaves[..] {
                let above = total(&deepest(Some((leaf, kernel.scratch)), None)) - kernel.scratch;
                known = Some((leaf, kernel.scratch.saturating_sub(above)));
            } else {
                let frames =
                    leaves.iter().map(|&at| self.frame(at, self.code.function(at).frame.possible));
                explanation.unmeasured_frames = frames.take(MAX_LISTED).collect();
            }
        }
        let path = deepest(known, None);
        let next_path = deepest(known, path.iter().max_by_key(|it| it.1).map(|it| it.0));
        let [(amount, chain), (next_amount, next_chain)] = [path, next_path].map(|path| {
            let amount = total(&path);
            (
                amount,
                path.iter().filter(|_| amount > 0).map(|&(at, own)| self.frame(at, own)).collect(),
            )
        });
        explanation.stack = Demand { amount, chain, next_amount, next_chain, ..Demand::default() };
    }

    fn is_leaf_with_frame(&self, function: usize) -> bool {
        self.code.function(function).calls.is_empty()
            && self
                .code
                .instructions(function)
                .any(|(_, it)| it.registers(Banks::default()).contains(&STACK_POINTER))
    }

    /// The first obstacle of each kind in each function.
    fn unfollowed(&self) -> Vec<String> {
        let places = self.reached.iter().flat_map(|&at| {
            let mut seen = Vec::new();
            let is_new = move |&&(_, obstacle): &&(u32, Obstacle)| {
                let is_new = !seen.contains(&obstacle);
                seen.extend(is_new.then_some(obstacle));
                is_new
            };
            let obstacles = self.code.function(at).obstacles.iter().filter(is_new);
            obstacles.map(move |&(address, obstacle)| self.code.describe(at, address, obstacle))
        });
        places.take(MAX_LISTED).collect()
    }
}
