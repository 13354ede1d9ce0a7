//! Writes a family's table, in the format that `gfxlink-isa/src/table.rs` describes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use gfxlink_isa::layout::Family;
use rayon::prelude::*;

use crate::{Result, llvm, probe};

const LINE_WIDTH: usize = 120;

pub(crate) fn file_name(family: Family) -> String {
    format!("{family:?}.txt").to_lowercase()
}

pub(crate) fn generate(llvm: &Path, family: Family) -> Result<String> {
    let (encodings, machines) = (family.encodings(), crate::machines(llvm, family));
    let probed: Vec<_> =
        machines.par_iter().map(|it| probe::rows(it, &encodings)).collect::<Result<_>>()?;
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (machine, rows) in machines.iter().zip(probed) {
        let name = format!("{}/{}", machine.processor, machine.wave_size.lanes());
        rows.into_iter().for_each(|row| owners.entry(row).or_default().push(name.clone()));
    }
    let mut sets: Vec<_> = owners.values().collect();
    sets.sort_by_key(|&set| (std::cmp::Reverse(set.len()), set));
    sets.dedup();

    let version = llvm::version(&llvm.join("llvm-mc"))?;
    let major = version.split('.').next().unwrap_or_default();
    let mut text =
        format!("# Written by gfxlink-probe from the disassembler of LLVM {major}. Do not edit.\n");
    for (number, set) in sets.iter().enumerate() {
        writeln!(text, "set {number} {}", set.join(" "))?;
    }
    let mut grouped = BTreeMap::<_, BTreeMap<_, BTreeMap<_, Vec<_>>>>::new();
    for (row, owners) in &owners {
        let set = sets.iter().position(|set| *set == owners).unwrap_or_default();
        let form = grouped.entry(row.encoding).or_default().entry(&row.form).or_default();
        form.entry(set).or_default().push(format!(" {}={}", row.opcode, row.name));
    }
    for (encoding, forms) in grouped {
        writeln!(text, "\nencoding {}", encodings[encoding].name)?;
        for (form, by_set) in forms {
            writeln!(text, "{}", format!("form {form}").trim_end())?;
            for (set, opcodes) in by_set {
                let mut line = set.to_string();
                for opcode in opcodes {
                    if line.len() + opcode.len() > LINE_WIDTH {
                        writeln!(text, "{}", std::mem::replace(&mut line, set.to_string()))?;
                    }
                    line += &opcode;
                }
                writeln!(text, "{line}")?;
            }
        }
    }
    Ok(text)
}
