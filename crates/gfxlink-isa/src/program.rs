//! The call graph of some entries, and what each needs together with all that it calls.
//!
//! Every function is read once, however many kernels call it. A maximum spreads from the function
//! that has it to all its callers, the largest first, so that cycles need no care and the time does
//! not grow with the number of kernels times the size of the graph.

use std::cmp::Reverse;

use foldhash::HashMap;
use gfxlink_abi::target::Processor;

use crate::decode::Decoder;
use crate::function::{Entry, Frame, Function, Obstacle, Start};
use crate::image::Image;
use crate::registers::File;
use crate::walk::{self, Workspace};

/// The stack that the deepest chain of calls is seen to take. It may take more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stack {
    /// Bytes per lane.
    pub bytes: u32,
    /// The function whose frame ends there.
    pub function: usize,
    /// The instruction in it that shows so.
    pub address: u32,
}

/// What a function needs together with all that it calls. Functions are given by their indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The function that names the highest register, by [`File`].
    pub highest: [Option<usize>; 3],
    /// Whether any uses VCC.
    pub uses_vcc: bool,
    /// Whether any names the flat scratch registers.
    pub uses_flat_scratch: bool,
    /// Whether any asks for VGPRs at run time.
    pub has_dynamic_vgprs: bool,
    /// The stack by each [`Frame::certain`].
    pub certain_stack: Stack,
    /// The stack by each [`Frame::possible`].
    pub possible_stack: Stack,
    /// A function that is recursive, or whose frame is dynamic.
    pub unbounded_stack: Option<usize>,
    /// A function that has an obstacle.
    pub obstructed: Option<usize>,
}

/// The functions that some entries reach.
pub struct Program {
    functions: Vec<Function>,
    indices: HashMap<Entry, usize>,
    instructions_read: usize,
}

impl Program {
    /// Reads the entries and all that they call, in time linear in the size of the code.
    pub fn read(
        image: &Image,
        processor: Processor,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Self {
        let mut workspace = Workspace::new(image);
        let (functions, indices) = Default::default();
        let mut program = Self { functions, indices, instructions_read: workspace.fuel };
        let mut pending: Vec<_> = entries.into_iter().collect();
        pending.reverse();
        while let Some(entry) = pending.pop() {
            program.indices.entry(entry).or_insert_with(|| {
                let function = walk::read(
                    image,
                    Decoder::new(processor, entry.wave_size),
                    &mut workspace,
                    entry,
                );
                pending.extend(function.calls.iter().rev().map(|call| call.callee));
                program.functions.push(function);
                program.functions.len() - 1
            });
        }
        program.instructions_read -= workspace.fuel;
        program
    }

    /// How many times an instruction was decoded or a word passed over: at most 64 for each word of code, and 65,536 more.
    pub fn instructions_read(&self) -> usize {
        self.instructions_read
    }

    /// Every function that was reached.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The index of the function at an entry.
    ///
    /// # Panics
    /// Unless the entry was given to [`read`](Self::read), or is that of a callee.
    pub fn index(&self, entry: Entry) -> usize {
        self.indices[&entry]
    }

    /// The indices of what a function calls, once for each call.
    pub fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        self.functions[function].calls.iter().map(|call| self.index(call.callee))
    }

    /// A function and all that it calls, the nearest first.
    pub fn reach(&self, function: usize) -> Vec<usize> {
        let (mut reached, mut next) = (vec![function], 0);
        let mut seen = foldhash::HashSet::from_iter([function]);
        while let Some(&caller) = reached.get(next) {
            reached.extend(self.callees(caller).filter(|&callee| seen.insert(callee)));
            next += 1;
        }
        reached
    }

    /// For each function, the one with the highest `rank` among itself and all that it calls.
    /// A rank of 0 never counts.
    pub fn highest(&self, rank: impl Fn(usize, &Function) -> u32) -> Vec<Option<usize>> {
        let all = self.functions.iter().enumerate();
        let mut ranked: Vec<_> = all
            .map(|(at, it)| (Reverse(rank(at, it)), at))
            .filter(|(rank, _)| rank.0 > 0)
            .collect();
        ranked.sort_unstable();
        let mut calls: Vec<_> = (0..self.functions.len())
            .flat_map(|caller| self.callees(caller).map(move |callee| (callee, caller)))
            .collect();
        calls.sort_unstable();
        let (mut highest, mut pending) = (vec![None; self.functions.len()], Vec::new());
        for (_, source) in ranked {
            pending.push(source);
            while let Some(function) = pending.pop() {
                if highest[function].is_none() {
                    highest[function] = Some(source);
                    let callers = &calls[calls.partition_point(|&(callee, _)| callee < function)..];
                    pending.extend(callers.iter().take_while(|it| it.0 == function).map(|it| it.1));
                }
            }
        }
        highest
    }

    /// The totals of each function.
    pub fn totals(&self) -> Vec<Totals> {
        let mut is_recursive = vec![false; self.functions.len()];
        let order = self.search(0..self.functions.len(), |path, _| {
            path.next_back().into_iter().for_each(|caller| is_recursive[caller] = true);
        });
        let highest = File::ALL.map(|file| self.highest(|_, it| it.count(file)));
        let vcc = self.highest(|_, it| it.uses_vcc.into());
        let flat_scratch = self.highest(|_, it| it.uses_flat_scratch.into());
        let dynamic_vgprs = self.highest(|_, it| it.meets(Obstacle::DynamicVgprs).is_some().into());
        let unbounded = self.highest(|at, it| (is_recursive[at] || it.frame.is_dynamic).into());
        let obstructed = self.highest(|_, it| (!it.obstacles.is_empty()).into());
        let certain = self.stacks(&order, |frame| frame.certain);
        let possible = self.stacks(&order, |frame| frame.possible);
        let totals = |at: usize| Totals {
            highest: highest.each_ref().map(|by_function| by_function[at]),
            uses_vcc: vcc[at].is_some(),
            uses_flat_scratch: flat_scratch[at].is_some(),
            has_dynamic_vgprs: dynamic_vgprs[at].is_some(),
            certain_stack: certain[at],
            possible_stack: possible[at],
            unbounded_stack: unbounded[at],
            obstructed: obstructed[at],
        };
        (0..self.functions.len()).map(totals).collect()
    }

    /// A call that closes a cycle finds its callee's stack still empty, so each figure is that of a
    /// real chain of calls.
    fn stacks(&self, order: &[usize], own: impl Fn(Frame) -> u32) -> Vec<Stack> {
        let mut stacks = vec![Stack::default(); self.functions.len()];
        for &at in order {
            let function = &self.functions[at];
            let mut deepest =
                Stack { bytes: own(function.frame), function: at, address: function.frame.address };
            // To a kernel in assembly, `s32` may be just another register.
            let may_lack_stack =
                matches!(function.entry.start, Start::Kernel { has_scratch: false, .. });
            for call in &function.calls {
                let below = match stacks[self.index(call.callee)] {
                    Stack { bytes: 0, .. } if may_lack_stack => continue,
                    Stack { bytes: 0, .. } => {
                        Stack { bytes: 0, function: at, address: call.address }
                    }
                    below => below,
                };
                let bytes = below.bytes.saturating_add(call.stack);
                if bytes > deepest.bytes {
                    deepest = Stack { bytes, ..below };
                }
            }
            stacks[at] = deepest;
        }
        stacks
    }
}
