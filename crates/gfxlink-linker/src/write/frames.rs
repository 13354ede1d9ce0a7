//! `.eh_frame` without the entries of code that is not linked.

use std::ops::Range;

use hashbrown::HashMap;

use crate::diagnostic::Diagnostic;
use crate::ids::FileId;
use crate::parse::frames::{self, CIE_POINTER_AT};
use crate::parse::sections::Role;
use crate::program::Program;

struct Kept {
    span: Range<usize>,
    new_start: usize,
    /// For an FDE, where its CIE starts now.
    cie: Option<usize>,
}

/// The entries that remain of one section.
pub(super) struct Trimmed(Vec<Kept>);

/// The sections that lose entries. All others are copied whole.
#[derive(Default)]
pub(super) struct TrimmedFrames(HashMap<(FileId, u32), Trimmed>);

type OfFile = Vec<((FileId, u32), Trimmed)>;

pub(super) fn trim_all(program: &Program<'_>, file: FileId) -> Result<OfFile, Box<Diagnostic>> {
    let sections = (0..).zip(&program.objects[file].sections);
    let frames = sections.filter(|&(i, s)| s.role == Role::Frames && program.is_live(file, i));
    let trimmed =
        frames.map(|(index, _)| Ok(trim(program, file, index)?.map(|t| ((file, index), t))));
    trimmed.filter_map(Result::transpose).collect()
}

impl TrimmedFrames {
    pub(super) fn extend(&mut self, sections: OfFile) {
        self.0.extend(sections);
    }

    #[inline]
    pub(super) fn of(&self, file: FileId, section: u32) -> Option<&Trimmed> {
        self.0.get(&(file, section))
    }

    pub(super) fn size(&self, file: FileId, section: u32) -> Option<u64> {
        self.of(file, section).map(|trimmed| trimmed.size() as u64)
    }
}

fn trim(
    program: &Program<'_>,
    file: FileId,
    index: u32,
) -> Result<Option<Trimmed>, Box<Diagnostic>> {
    let (object, section) = (&program.objects[file], program.objects[file].section(index));
    let entries = frames::entries(object, section).map_err(|damage| object.damaged(damage))?;
    let mut trimmed = Trimmed(Vec::with_capacity(entries.len()));
    for entry in entries {
        let is_linked =
            |frame: &frames::Frame| frame.code.is_some_and(|c| program.is_live(file, c.section));
        if entry.frame.as_ref().is_none_or(is_linked) {
            let cie = entry.frame.and_then(|frame| trimmed.moved(frame.cie as u64, 0));
            let (new_start, cie) = (trimmed.size(), cie.map(|cie| cie as usize));
            trimmed.0.push(Kept { span: entry.span, new_start, cie });
        }
    }
    Ok((trimmed.size() != section.bytes.len()).then_some(trimmed))
}

impl Trimmed {
    fn size(&self) -> usize {
        self.0.last().map_or(0, |last| last.new_start + last.span.len())
    }

    /// Where a field is now, if its entry remains.
    pub(super) fn moved(&self, offset: u64, size: usize) -> Option<u64> {
        let offset = offset as usize;
        let kept = self.0.get(self.0.partition_point(|kept| kept.span.end <= offset))?;
        let within =
            offset.checked_sub(kept.span.start).filter(|_| offset + size <= kept.span.end)?;
        Some((kept.new_start + within) as u64)
    }

    pub(super) fn render(&self, section: &[u8], out: &mut Vec<u8>) {
        for kept in &self.0 {
            let pointer = out.len() + CIE_POINTER_AT;
            out.extend_from_slice(&section[kept.span.clone()]);
            if let Some(cie) = kept.cie {
                let distance = (kept.new_start + CIE_POINTER_AT - cie) as u32;
                out[pointer..][..4].copy_from_slice(&distance.to_le_bytes());
            }
        }
    }
}
