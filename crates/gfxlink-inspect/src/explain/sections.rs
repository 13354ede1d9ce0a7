//! An explanation in words, the same for the terminal and for the report.

use gfxlink_abi::names::{LDS_FILE_STRUCT_PREFIX, LDS_STRUCT_PREFIX};
use serde::Serialize;

use super::{Basis, Demand, Explanation, Frame, Kind, Peak};
use crate::kernel::Kernel;
use crate::source::{SharedVariable, SourceLine};
use crate::words::{count, short_name};

/// A longer chain keeps this many calls at each end, and its largest frame.
const CHAIN_ENDS: usize = 10;
const MAX_INDENT: usize = 8;

/// A part of an explanation, about one resource.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Section {
    /// The resource and its figure.
    pub title: String,
    /// A table.
    pub lines: Vec<Line>,
    /// Sentences that follow it.
    pub remarks: Vec<String>,
}

/// A function or a variable in a [`Section`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// Its name, indented below its caller's.
    pub name: String,
    /// Where it is.
    pub place: String,
    /// What it takes.
    pub amount: String,
    /// In the LDS map, the address and the size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<[u32; 2]>,
}

impl Section {
    fn new(
        title: impl Into<String>,
        lines: Vec<Line>,
        remarks: impl IntoIterator<Item = Option<String>>,
    ) -> Self {
        Self { title: title.into(), lines, remarks: remarks.into_iter().flatten().collect() }
    }
}

impl Explanation {
    /// What to do about an explanation that [is bare](Self::is_bare).
    pub const BARE: &str = "It calls no function, so its figures are those of its own body. Compile it with -g to \
        see the inlined functions that hold its code, and its LDS variables.";

    /// The explanation of this kernel, in words.
    pub fn sections(&self, kernel: &Kernel) -> Vec<Section> {
        if self.finished && self.basis == Basis::Record {
            let remark = format!(
                "It was compiled in one piece, so there is no record of its calls, and gfxlink \
                 cannot read the instructions of {}.",
                kernel.target
            );
            return vec![Section::new("Calls", Vec::new(), [Some(remark)])];
        }
        let misses_vgprs = self.misses_vgprs(kernel);
        let vector =
            if self.agprs.amount > 0 && !misses_vgprs { "with the AGPRs" } else { "in all" };
        let unseen = misses_vgprs.then(|| {
            "No instruction that was followed names the rest. A compiler also counts what a call through a \
             pointer may need, what inline assembly clobbers, and padding for a limit on waves.".into()
        });
        let reserved = if kernel.sgprs <= self.sgprs.amount + 6 {
            "with VCC and the other reserved ones"
        } else {
            "in all"
        };
        let demands = [
            ("VGPRs", &self.vgprs, kernel.vgprs, vector, unseen),
            ("AGPRs", &self.agprs, kernel.agprs, "in all", None),
            ("SGPRs", &self.sgprs, kernel.sgprs, reserved, None),
            ("Scratch bytes", &self.stack, kernel.scratch, "in all", self.unmeasured()),
        ];
        let demands = demands
            .into_iter()
            .filter(|(_, demand, .., remark)| demand.amount > 0 || remark.is_some());
        let demands = demands.map(|(what, demand, total, how, remark)| {
            let total =
                if total == demand.amount { String::new() } else { format!(" ({total} {how})") };
            // Only vector registers are worth tracing to an instruction.
            let peak = demand.peak.as_ref().filter(|_| what != "SGPRs").map(Peak::remark);
            let title = format!("{what}: {}{total}", demand.amount);
            Section::new(title, chain(&demand.chain), [peak, demand.gain(kernel), remark])
        });
        let others = [
            Section::new("Dynamic stack: recursion", chain(&self.recursion), []),
            Section::new("Dynamic stack: a frame of no fixed size", chain(&self.dynamic_frame), []),
            self.lds(kernel),
            self.barriers(),
            self.code(),
            Section::new(
                "Not followed",
                Vec::new(),
                self.unfollowed.iter().map(|it| Some(format!("{it}."))),
            ),
            Section::new("Calls", Vec::new(), [self.is_bare().then(|| Self::BARE.into())]),
        ];
        demands
            .chain(others.into_iter().filter(|it| !it.lines.is_empty() || !it.remarks.is_empty()))
            .collect()
    }

    fn unmeasured(&self) -> Option<String> {
        let names: Vec<_> =
            self.unmeasured_frames.iter().map(|it| short_name(&it.function)).collect();
        (!names.is_empty()).then(|| {
            format!(
                "The rest is in a frame whose size the code does not show: that of {}.",
                names.join(" or ")
            )
        })
    }

    fn code(&self) -> Section {
        let lines = self.inlined.iter().map(|share| {
            let spills = if share.spills > 0 {
                format!("{}, ", count(share.spills as usize, "spill"))
            } else {
                String::new()
            };
            Line {
                name: format!("{}{}", branch(share.depth as usize), short_name(&share.function)),
                place: share.source.as_ref().map(SourceLine::to_string).unwrap_or_default(),
                amount: format!("{spills}{}", count(share.code_size as usize, "byte")),
                span: None,
            }
        });
        Section::new("Code, with what is inlined into it", lines.collect(), [])
    }

    fn lds(&self, kernel: &Kernel) -> Section {
        let line = |name, user: Option<&Frame>, address: u32, size: u32| Line {
            name,
            place: user.map(used_by).unwrap_or_default(),
            amount: format!("{size} at {address}"),
            span: Some([address, size]),
        };
        let mut lines = Vec::new();
        if self.reserved_lds > 0 {
            let block = line("(placed by the compiler)".into(), None, 0, self.reserved_lds);
            lines.extend(with_members(block, &self.reserved_members));
        }
        for it in self.variables.iter().filter(|variable| variable.kind != Kind::Barrier) {
            let mut line = line(variable_name(&it.name), Some(&it.user), it.address, it.size);
            if it.kind == Kind::Dynamic {
                (line.amount, line.span) = (format!("the launch's at {}", it.address), None);
            }
            lines.extend(with_members(line, &it.members));
        }
        let used = lines
            .iter()
            .filter_map(|line| line.span)
            .fold(0, |sum: u32, [_, size]| sum.saturating_add(size));
        let gaps = kernel.lds.checked_sub(used).filter(|&gaps| gaps > 0).map(|gaps| {
            format!(
                "Gaps take {}: a variable is aligned, and has one address in all its kernels.",
                count(gaps as usize, "byte")
            )
        });
        Section::new(format!("LDS bytes: {}", kernel.lds), lines, [gaps])
    }

    fn barriers(&self) -> Section {
        let lines =
            self.variables.iter().filter(|variable| variable.kind == Kind::Barrier).map(|it| {
                Line {
                    name: short_name(&it.name),
                    place: used_by(&it.user),
                    amount: format!("{} from ID {}", it.size, it.address),
                    span: None,
                }
            });
        Section { title: "Named barriers".into(), lines: lines.collect(), remarks: Vec::new() }
    }
}

/// A block of LDS goes by the name of the variable that fills it, or lists those in it. Their order
/// within it is not known.
fn with_members(block: Line, members: &[SharedVariable]) -> Vec<Line> {
    let place = |member: &SharedVariable| {
        member.source.as_ref().map(SourceLine::to_string).unwrap_or_default()
    };
    match (members, block.span) {
        ([only], Some([_, size])) if only.size == size => {
            let place = if block.place.is_empty() { place(only) } else { block.place };
            vec![Line { name: only.name.clone(), place, ..block }]
        }
        _ => {
            let line = |it: &SharedVariable| Line {
                name: format!("└ {}", it.name),
                place: place(it),
                amount: it.size.to_string(),
                span: None,
            };
            [block].into_iter().chain(members.iter().map(line)).collect()
        }
    }
}

impl Peak {
    fn remark(&self) -> String {
        let line = self.source.as_ref().map(|source| format!(", {source}")).unwrap_or_default();
        let names: Vec<_> = self.inlined.iter().map(|name| short_name(name)).collect();
        let inlined = match &names[..] {
            [] => String::new(),
            [outer, _, _, .., inner] => format!(", inlined from {outer} → … → {inner}"),
            names => format!(", inlined from {}", names.join(" → ")),
        };
        format!("{} is named at {:#x}{line}{inlined}.", self.registers, self.address)
    }
}

fn largest<'a>(chain: impl Iterator<Item = &'a Frame>) -> Option<&'a Frame> {
    chain.max_by_key(|frame| frame.own)
}

impl Demand {
    /// What fixing the function that takes the most would bring.
    fn gain(&self, kernel: &Kernel) -> Option<String> {
        let culprit = largest(self.chain.iter())?;
        // On a chain of stack frames the one that was fixed may appear again.
        let is_other =
            |frame: &&Frame| (&frame.function, &frame.file) != (&culprit.function, &culprit.file);
        let next = largest(self.next_chain.iter().filter(is_other))?;
        let (culprit, name) = (short_name(&culprit.function), short_name(&next.function));
        let gain = match self.next_occupancy.filter(|&waves| Some(waves) > kernel.occupancy) {
            _ if self.next_amount == self.amount => format!("fixing only {culprit} gains nothing"),
            Some(waves) => format!("fixing {culprit} gives up to {waves} waves"),
            None if self.next_occupancy.is_some() => format!("fixing {culprit} gains no wave"),
            None => format!(
                "fixing {culprit} saves up to {}",
                self.amount.saturating_sub(self.next_amount)
            ),
        };
        let joint = if next.file.is_empty() && next.source.is_none() { "at" } else { "in" };
        Some(format!("Next: {}, set by {name} {joint} {}; {gain}.", self.next_amount, place(next)))
    }
}

fn place(frame: &Frame) -> String {
    match (&frame.source, frame.address) {
        // What gfxlink compiles from bitcode has the name of its source.
        (Some(source), _) if frame.file.is_empty() || frame.file.ends_with(source.file_name()) => {
            source.to_string()
        }
        (Some(source), _) => format!("{}, {source}", frame.file),
        (None, Some(address)) if frame.file.is_empty() => format!("{address:#x}"),
        (None, _) => frame.file.clone(),
    }
}

/// What stands before a name at this depth of a tree.
fn branch(depth: usize) -> String {
    format!(
        "{}{}",
        "  ".repeat(depth.saturating_sub(1).min(MAX_INDENT)),
        if depth == 0 { "" } else { "└ " }
    )
}

/// The compiler packs variables into one symbol for each function, and one for the file.
fn variable_name(symbol: &str) -> String {
    match symbol.strip_prefix(LDS_STRUCT_PREFIX).and_then(|rest| rest.split('.').next()) {
        _ if symbol.starts_with(LDS_FILE_STRUCT_PREFIX) => "(a file's static variables)".into(),
        Some(function) => format!("(locals of {})", short_name(function)),
        None => short_name(symbol),
    }
}

fn used_by(user: &Frame) -> String {
    format!("{} in {}", short_name(&user.function), place(user))
}

fn chain(frames: &[Frame]) -> Vec<Line> {
    let culprit = (0..frames.len()).max_by_key(|&at| frames[at].own);
    let is_kept =
        |&at: &usize| at < CHAIN_ENDS || at + CHAIN_ENDS >= frames.len() || Some(at) == culprit;
    let (mut lines, mut next) = (Vec::new(), 0);
    for at in (0..frames.len()).filter(is_kept) {
        let frame = &frames[at];
        if at > next {
            let name =
                format!("{}… {}", branch(at).trim_end_matches("└ "), count(at - next, "more call"));
            lines.push(Line { name, ..Line::default() });
        }
        let how = if frame.indirect { " (by pointer)" } else { "" };
        let name = format!("{}{}{how}", branch(at), short_name(&frame.function));
        lines.push(Line { name, place: place(frame), amount: frame.own.to_string(), span: None });
        next = at + 1;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_chain_keeps_its_ends_and_its_largest_frame() {
        let frame = |at| Frame {
            function: format!("f{at}"),
            file: "a.o".into(),
            source: None,
            own: if at == 500 { 64 } else { 16 },
            indirect: false,
            address: None,
        };
        let lines = chain(&(0..100_000).map(frame).collect::<Vec<_>>());
        let names: Vec<_> = lines.iter().map(|line| line.name.trim_start()).collect();
        assert_eq!(
            names[9..14],
            ["└ f9", "… 490 more calls", "└ f500", "… 99489 more calls", "└ f99990"]
        );
        assert_eq!((names.len(), names[0], names[22]), (23, "f0", "└ f99999"));
    }
}
