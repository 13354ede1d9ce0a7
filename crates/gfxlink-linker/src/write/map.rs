//! The link map: where every section, symbol and LDS variable went.

use std::fmt::Write;

use gfxlink_abi::names::demangle;
use gfxlink_abi::sort::Sort;

use super::Image;
use crate::diagnostic::text;
use crate::ids::IdVec;
use crate::parse::symbols::Place;
use crate::resolve::variables::VariableKind;

/// A name from a file, on one line.
fn shown(name: &[u8]) -> String {
    demangle(&text(name))
        .chars()
        .flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] })
        .collect()
}

impl Image<'_, '_> {
    /// A table for people to read, with the columns of `ld.lld`'s map.
    pub fn map(&self) -> String {
        let program = &self.analysis.program;
        let symbols: IdVec<_, Vec<_>> = program.objects.par_map(|file, object| {
            let placed = |symbol| match object.symbols.place(symbol) {
                Place::Section(spot) => Some((spot, symbol)),
                _ => None,
            };
            let mut symbols: Vec<_> = self.symbols.of_file(file).filter_map(placed).collect();
            symbols.sort_unstable();
            symbols
        });
        let mut out =
            format!("{:>16} {:>8} {:>5} Out     In      Symbol\n", "Address", "Size", "Align");
        let mut row = |address: u64, size: u64, align: u64, depth: usize, name: &str| {
            let _ = writeln!(out, "{address:16x} {size:8x} {align:5} {:1$}{name}", "", depth * 8);
        };
        for section in &self.layout.sections {
            row(section.address, section.size, section.align, 0, &shown(section.name));
            for &(file, index) in &section.members {
                let (object, symbols) = (&program.objects[file], &symbols[file]);
                let (input, address) =
                    (object.section(index), self.layout.placed[file][index as usize].address);
                let name = format!("{}:({})", shown(object.name.as_bytes()), shown(input.name));
                let merged = self.strings.bytes(file, index).map(|bytes| bytes.len() as u64);
                row(
                    address,
                    self.frames.size(file, index).or(merged).unwrap_or(input.size),
                    input.align,
                    1,
                    &name,
                );
                let rest = &symbols[symbols.partition_point(|(spot, _)| spot.section < index)..];
                for &(spot, symbol) in rest.iter().take_while(|(spot, _)| spot.section == index) {
                    let name = shown(object.symbols.name(symbol));
                    row(address + spot.offset, object.symbols.size(symbol), 1, 2, &name);
                }
            }
        }
        let calls = &self.analysis.calls;
        let mut used: Vec<_> =
            calls.components.reached().iter().flat_map(|&n| calls.uses(n)).collect();
        used.retain(|&&id| program.symbols.variables[id].kind() == VariableKind::Static);
        used.order_by(|&&id| (self.analysis.placement.offsets[id], id));
        used.dedup();
        if let Some(largest) =
            self.analysis.kernels.iter().map(|k| k.lds).max().filter(|_| !used.is_empty())
        {
            row(0, largest.into(), 1, 0, "(LDS)");
        }
        for &id in used {
            let (variable, address) =
                (&program.symbols.variables[id], self.analysis.placement.offsets[id]);
            row(
                address.into(),
                variable.size.into(),
                variable.align.into(),
                2,
                &shown(variable.name),
            );
        }
        out
    }
}
