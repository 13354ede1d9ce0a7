//! A story in words, the same for the terminal and for the report.

use gfxlink_abi::names::{LDS_FILE_STRUCT_PREFIX, LDS_STRUCT_PREFIX};
use gfxlink_inspect::kernel::Kernel;
use serde::Serialize;

use super::{Demand, Frame, Kind, Story};
use crate::words::{count, short_name};

/// A longer chain keeps this many calls at each end, and its largest frame.
const CHAIN_ENDS: usize = 10;
const MAX_INDENT: usize = 8;

#[derive(Serialize)]
pub(crate) struct Section {
    pub(crate) title: String,
    pub(crate) lines: Vec<Line>,
    pub(crate) remarks: Vec<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) place: String,
    pub(crate) amount: String,
    /// In the LDS map, the address and the size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) span: Option<[u32; 2]>,
}

impl Story {
    pub(crate) fn sections(&self, kernel: &Kernel) -> Vec<Section> {
        if self.finished {
            let remark = "It was compiled in one piece, so there is no record of its calls.";
            return vec![Section {
                title: "Calls".into(),
                lines: Vec::new(),
                remarks: vec![remark.into()],
            }];
        }
        let vector = if self.agprs.amount > 0 { "with the AGPRs" } else { "in all" };
        let demands = [
            ("VGPRs", &self.vgprs, kernel.vgprs, vector),
            ("AGPRs", &self.agprs, kernel.agprs, "in all"),
            ("SGPRs", &self.sgprs, kernel.sgprs, "with VCC and the other reserved ones"),
            ("Scratch bytes", &self.stack, kernel.scratch, "in all"),
        ];
        let demands = demands.into_iter().filter(|(_, demand, ..)| demand.amount > 0).map(
            |(what, demand, total, how)| {
                let total = if total == demand.amount {
                    String::new()
                } else {
                    format!(" ({total} {how})")
                };
                let title = format!("{what}: {}{total}", demand.amount);
                Section {
                    title,
                    lines: chain(&demand.chain),
                    remarks: demand.gain(kernel).into_iter().collect(),
                }
            },
        );
        let dynamic = [
            ("Dynamic stack: recursion", &self.recursion),
            ("Dynamic stack: a frame of no fixed size", &self.dynamic_frame),
        ];
        let dynamic = dynamic.into_iter().filter(|(_, frames)| !frames.is_empty());
        let dynamic = dynamic.map(|(title, frames)| Section {
            title: title.into(),
            lines: chain(frames),
            remarks: Vec::new(),
        });
        let memory =
            [self.lds(kernel), self.barriers()].into_iter().filter(|it| !it.lines.is_empty());
        demands.chain(dynamic).chain(memory).collect()
    }

    fn lds(&self, kernel: &Kernel) -> Section {
        let line = |name, user: Option<&Frame>, address: u32, size: u32| Line {
            name,
            place: user.map(used_by).unwrap_or_default(),
            amount: format!("{size} at {address}"),
            span: Some([address, size]),
        };
        let reserved = (self.reserved_lds > 0)
            .then(|| line("(placed by the compiler)".into(), None, 0, self.reserved_lds));
        let variables =
            self.variables.iter().filter(|variable| variable.kind != Kind::Barrier).map(|it| {
                let mut line = line(variable_name(&it.name), Some(&it.user), it.address, it.size);
                if it.kind == Kind::Dynamic {
                    (line.amount, line.span) = (format!("the launch's at {}", it.address), None);
                }
                line
            });
        let lines: Vec<_> = reserved.into_iter().chain(variables).collect();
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
        Section {
            title: format!("LDS bytes: {}", kernel.lds),
            lines,
            remarks: gaps.into_iter().collect(),
        }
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
        Some(format!("Next: {}, set by {name} in {}; {gain}.", self.next_amount, place(next)))
    }
}

fn place(frame: &Frame) -> String {
    match &frame.source {
        Some(source) => {
            let name = source.path.rsplit(['/', '\\']).next().unwrap_or_default();
            // What gfxlink compiles from bitcode has the name of its source.
            let object =
                if frame.file.ends_with(name) { "".into() } else { format!("{}, ", frame.file) };
            format!("{object}{name}:{}", source.line)
        }
        None => frame.file.clone(),
    }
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
        let indent = "  ".repeat(at.saturating_sub(1).min(MAX_INDENT));
        if at > next {
            lines.push(Line {
                name: format!("{indent}… {}", count(at - next, "more call")),
                ..Line::default()
            });
        }
        let (branch, how) =
            (if at == 0 { "" } else { "└ " }, if frame.indirect { " (by pointer)" } else { "" });
        let name = format!("{indent}{branch}{}{how}", short_name(&frame.function));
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
