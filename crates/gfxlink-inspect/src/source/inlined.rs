//! Which inlined functions a kernel's instructions came from.
//!
//! Each instruction counts for every function that it was inlined through, so the result is a tree
//! in which a function holds at least as much as those below it. Copies of one function under one
//! parent are added up.

use std::cmp::Reverse;

use foldhash::HashMap;
use gfxlink_abi::sort::Sort;
use gfxlink_isa::{Location, Mention};
use serde::Serialize;

use super::{DebugInfo, Reader, SourceLine};
use crate::code::Code;

/// A function that holds less of the code, and of the spills, than one part in this many is left out.
const SMALLEST_SHARE: u64 = 20;
const MAX_SHARES: usize = 24;

/// What one function holds, with all that is inlined into it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// Its symbol or, if the debug information has none, its name.
    pub function: String,
    /// Where it is first called or, at depth 0, where it starts.
    pub source: Option<SourceLine>,
    /// How many times it is inlined in another; 0 for a function that has code of its own.
    pub depth: u32,
    /// Bytes of instructions.
    pub code_size: u64,
    /// Registers that it stores to fixed places on the stack, or writes to lanes.
    pub spills: u32,
}

/// The shares of one function and of what is inlined into it, each with the index of its parent.
/// The function itself is first.
#[derive(Clone, Debug)]
pub struct Shares(Vec<(Share, usize)>);

impl<'a> DebugInfo<'a> {
    /// The functions that an instruction is in, the innermost first.
    fn frames(&self, location: Location) -> impl Iterator<Item = addr2line::Frame<'_, Reader<'a>>> {
        let mut found = self.context.find_frames(self.address(location)).skip_all_loads().ok();
        std::iter::from_fn(move || found.as_mut()?.next().ok()?)
    }

    /// The first line of the function that starts here, even if that is with inlined code.
    pub fn first_line(&self, location: Location) -> Option<SourceLine> {
        let Some(outermost) = self.frames(location).skip(1).last() else {
            return self.line(location);
        };
        let declared = || {
            let unit = self.context.find_dwarf_and_unit(self.address(location)).skip_all_loads()?;
            super::variables::declaration(unit, &unit.entry(outermost.dw_die_offset?).ok()?)
        };
        declared().or_else(|| SourceLine::of(outermost.location.as_ref()?))
    }

    /// The inlined functions that an instruction came through, the outermost first.
    pub fn inlined_at(&self, location: Location) -> Vec<String> {
        let frames: Vec<_> = self.frames(location).collect();
        let inlined = frames.iter().rev().skip(1).filter_map(|frame| frame.function.as_ref());
        inlined.map(|function| function.name.to_string_lossy().into()).collect()
    }

    /// Divides a function among the functions that are inlined into it. `counts` says whether its
    /// stores to the stack, and its writes to lanes, are to be taken for spills.
    pub fn shares(&self, code: &Code, index: usize, counts: [bool; 2]) -> Shares {
        let function = code.function(index);
        let source = code.location(index).and_then(|location| self.first_line(location));
        let mut nodes =
            vec![(Share { function: code.symbol(index), source, ..Share::default() }, 0)];
        let mut children = HashMap::default();
        let mut frames = Vec::new();
        for (address, instruction) in code.instructions(index) {
            let spills_in = |list: &[Mention]| {
                let at = list.binary_search_by_key(&address, |mention| mention.address);
                at.map_or(0, |at| u32::from(list[at].registers.count))
            };
            let lists = [&function.stack_stores, &function.lane_writes].into_iter().zip(counts);
            let spills =
                lists.filter(|(_, counts)| *counts).map(|(list, _)| spills_in(list)).sum::<u32>();
            frames.clear();
            frames.extend(code.image().locate(address).into_iter().flat_map(|it| self.frames(it)));
            // The innermost comes first, and a frame's line is where it calls the one before.
            let mut node = 0;
            let inlined = frames
                .windows(2)
                .rev()
                .map(|pair| Some((pair[0].function.as_ref()?.name, &pair[1].location)));
            for step in [None].into_iter().chain(inlined.flatten().map(Some)) {
                if let Some((name, call)) = step {
                    node = *children.entry((node, name.slice())).or_insert_with(|| {
                        let source = call.as_ref().and_then(SourceLine::of);
                        let (function, depth) =
                            (name.to_string_lossy().into(), nodes[node].0.depth + 1);
                        nodes.push((Share { function, source, depth, ..Share::default() }, node));
                        nodes.len() - 1
                    });
                }
                nodes[node].0.code_size += instruction.size() as u64;
                nodes[node].0.spills += spills;
            }
        }
        Shares(nodes)
    }
}

/// The functions that hold most of the code or of the spills of all these, each after its parent
/// and the largest first. Empty if none of them is inlined.
pub fn largest_shares(functions: &[&Shares]) -> Vec<Share> {
    let roots = || functions.iter().map(|shares| &shares.0[0].0);
    let code: u64 = roots().map(|root| root.code_size).sum();
    let spills: u64 = roots().map(|root| u64::from(root.spills)).sum();
    let thousandths = |part: u64, whole: u64| (1000 * part).checked_div(whole).unwrap_or(0);
    let weight = |share: &Share| {
        thousandths(share.code_size, code).max(thousandths(share.spills.into(), spills))
    };

    let mut chosen = Vec::new();
    for (function, Shares(nodes)) in functions.iter().enumerate() {
        let large = (0..nodes.len()).filter(|&at| weight(&nodes[at].0) >= 1000 / SMALLEST_SHARE);
        chosen.extend(
            large.map(|at| (Reverse(weight(&nodes[at].0)), nodes[at].0.depth, function, at)),
        );
    }
    // A parent weighs at least as much as its children, and is less deep, so it is never cut first.
    chosen.sort_unstable();
    chosen.truncate(MAX_SHARES);
    let path = |&(_, _, function, at): &(_, _, usize, usize)| {
        let nodes = &functions[function].0;
        let ancestors = std::iter::successors(Some(at), |&at| (at > 0).then(|| nodes[at].1));
        let mut path: Vec<_> =
            ancestors.map(|at| (Reverse(nodes[at].0.code_size), function, at)).collect();
        path.reverse();
        path
    };
    chosen.order_by(path);
    let shares: Vec<_> =
        chosen.iter().map(|&(_, _, function, at)| functions[function].0[at].0.clone()).collect();
    if shares.iter().any(|share| share.depth > 0) { shares } else { Vec::new() }
}
