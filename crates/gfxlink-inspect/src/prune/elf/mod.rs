//! Objects, libraries and executables for the CPU.

mod file;
mod linked;
mod object;
mod pointers;
mod unlisted;

use ::object::{LittleEndian as LE, elf};

use super::series::{self, Repacked, Style};
use super::task::Task;
use super::{Refusal, Rewritten};
use crate::container::bundle::MAGIC;
use crate::container::part::{Label, label};
use crate::container::{Options, walk};
use file::Elf;

/// Each costs a pass over the relocations. A linker joins them all into one or two.
const MOST_SERIES: usize = 64;

/// A section's new contents.
struct Replacement<'a> {
    index: usize,
    style: Style,
    series: Repacked<'a>,
}

pub(super) fn prune<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    let Some(mut elf) = Elf::parse(bytes)? else { return other_host(task, bytes) };
    let (mut replacements, mut images) = (Vec::new(), Vec::new());
    for index in 1..elf.sections.len() {
        let (name, data) = (elf.name(index), elf.data(index)?);
        let flags = elf.sections[index].sh_flags.get(LE);
        let step = || Label::Step(label(name));
        let style = match name {
            b".hip_fatbin" => Style::Clang,
            // A linked OpenMP program has other pointers to its images.
            b".llvm.offloading" if !elf.is_linked() => Style::Clang,
            b".kernel" if data.starts_with(MAGIC) => Style::Hcc,
            _ => {
                if let Some(id) = name.strip_prefix(MAGIC).filter(|_| !elf.is_linked()) {
                    images.push((index, (label(id), data.len() as u64)));
                } else if !flags.contains(elf::SHF_EXECINSTR) && elf.holds_data(index) {
                    task.leave(step(), data);
                }
                continue;
            }
        };
        if replacements.len() == if elf.is_linked() { 1 } else { MOST_SERIES } && !data.is_empty() {
            return Err(Refusal::unsupported("a file with so many sections of bundles"));
        }
        let series = task.enter(step(), |task| series::prune(task, data, style))?;
        replacements.extend(series.map(|series| Replacement { index, style, series }));
    }

    let (indices, held): (Vec<_>, Vec<_>) = images.into_iter().unzip();
    let keeps = if held.is_empty() { Vec::new() } else { task.decide(&held, false) };
    let dropped: Vec<_> =
        indices.into_iter().zip(keeps).filter(|it| !it.1).map(|it| it.0).collect();
    if replacements.is_empty() && dropped.is_empty() {
        return Ok(None);
    }
    elf.check_layout()?;
    if elf.is_linked() {
        let replacement = replacements.remove(0);
        let step = Label::Step(label(elf.name(replacement.index)));
        return task.enter(step, |_| linked::rewrite(elf, replacement)).map(Some);
    }
    for replacement in &replacements {
        let step = Label::Step(label(elf.name(replacement.index)));
        task.enter(step, |_| pointers::correct(&mut elf, replacement, 0))?;
    }
    object::rewrite(elf, replacements, &dropped).map(Some)
}

/// PE, COFF, and ELF that is 32-bit, big-endian or without a section table.
fn other_host<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    let mut options = Options::default();
    options.max_inflated = task.request.options.max_inflated;
    let found = walk(bytes, &options, |_| Ok(()));
    let has_no_sections = bytes.starts_with(b"\x7fELF\x02\x01");
    if found.iter().any(|(place, _)| place.entry.is_some() || has_no_sections) {
        return Err(Refusal::unsupported(match bytes.starts_with(b"\x7fELF") {
            true if has_no_sections => "an ELF file without a section table",
            true => "an ELF file that is 32-bit or big-endian",
            false => "a Windows file (PE or COFF)",
        }));
    }
    task.leave(Label::None, bytes);
    Ok(None)
}
