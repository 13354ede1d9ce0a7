//! Shared libraries and executables, in which no other address may change.
//!
//! The new bundles are packed at the start of their section. Whole pages of what is freed are cut
//! from the file, and the segment is split around the gap. That takes one more program header, so
//! the table moves into the freed space too. There its address and its offset still agree, which
//! Linux before 5.18 needs of an executable.
//!
//! ```text
//! before  | .rodata | bundles ............................ | .eh_frame |
//! after   | .rodata | bundles | headers |   (not mapped)   | .eh_frame |
//! ```
//!
//! Bundles that have grown go into a segment of their own, after all the others.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf, pod};

use super::file::{Elf, Segment, damaged};
use super::{Replacement, pointers};
use crate::prune::series::PAGE;
use crate::prune::{Cause, Pieces, Refusal};

const SEGMENT_SIZE: u64 = size_of::<Segment>() as u64;
/// A linker's alignment of segments is given up where it would keep more than this share of the
/// freed bytes in the file. Old linkers align to 2 MiB.
const MOST_WASTE: u64 = 20;

/// The bytes of the file that are written anew.
struct Room {
    /// The index of the segment that they are in.
    segment: usize,
    range: Range<u64>,
    /// Whether the segment goes on after them.
    has_tail: bool,
    /// Whether an earlier pruning has put the program headers in them.
    has_table: bool,
}

/// What becomes of the room.
struct Plan {
    /// The end of what must stay mapped.
    used_end: u64,
    /// The offset of the program headers, if they are written in the room.
    table: Option<u64>,
    /// How many bytes are cut from its end.
    cut: u64,
    /// What `cut` is a multiple of.
    unit: u64,
}

fn is_load(segment: &Segment) -> bool {
    segment.p_type(LE) == elf::PT_LOAD
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn in_file(segment: &Segment) -> Range<u64> {
    segment.p_offset(LE)..segment.p_offset(LE) + segment.p_filesz(LE)
}

/// From an offset in the segment to its address.
fn bias(segment: &Segment) -> u64 {
    segment.p_vaddr(LE).wrapping_sub(segment.p_offset(LE))
}

/// The part of a segment that these bytes of the file are.
fn part(segment: &Segment, range: Range<u64>) -> Segment {
    let (mut part, skipped) = (*segment, range.start - segment.p_offset(LE));
    part.p_offset.set(LE, range.start);
    part.p_vaddr.set(LE, segment.p_vaddr(LE) + skipped);
    part.p_paddr.set(LE, segment.p_paddr(LE) + skipped);
    part.p_filesz.set(LE, range.end - range.start);
    part.p_memsz = part.p_filesz;
    part
}

fn find_room(elf: &Elf, index: usize) -> Result<Room, Refusal> {
    let section = &elf.sections[index];
    let (start, address) = (section.sh_offset(LE), section.sh_addr(LE));
    let mut end = start + section.sh_size(LE);
    let holds = |it: &Segment| {
        let is_sound = it.p_memsz(LE) >= it.p_filesz(LE) && bias(it).wrapping_add(start) == address;
        is_load(it) && is_sound && in_file(it).start <= start && end <= in_file(it).end
    };
    let at = elf.segments.iter().position(holds).ok_or_else(|| damaged("no segment loads it"))?;
    let (segment, table) = (&elf.segments[at], elf.segment_table());
    let is_last =
        !elf.extents().iter().any(|(it, _)| (end..in_file(segment).end).contains(&it.start));
    let has_table = is_last
        && table.start >= end
        && table.end == in_file(segment).end
        && !(end..table.end).contains(&elf.section_table().start)
        && is_zero(&elf.bytes[end as usize..table.start as usize]);
    if has_table {
        end = table.end;
    }
    let shares = |(other, it): (usize, &Segment)| {
        let overlaps = in_file(it).start.max(start) < in_file(it).end.min(end);
        other != at && overlaps && !(has_table && it.p_type(LE) == elf::PT_PHDR)
    };
    if elf.segments.iter().enumerate().any(shares) {
        return Err(Refusal::unsupported("bundles that are in two segments"));
    }
    let has_tail = end < segment.p_offset(LE) + segment.p_memsz(LE);
    if !has_tail {
        // The padding after the segment is free too.
        let sections = elf.sections.iter().map(|it| it.sh_offset(LE));
        let starts = sections.chain(elf.segments.iter().map(|it| it.p_offset(LE)));
        let starts = starts.chain([table.start, elf.section_table().start]);
        let next = starts.filter(|&start| start >= end).min().unwrap_or(end);
        let padding = elf.bytes.get(end as usize..next as usize);
        end = if padding.is_some_and(is_zero) { next } else { end };
    }
    Ok(Room { segment: at, range: start..end, has_tail, has_table })
}

/// What a cut of up to `freed` bytes must be a multiple of.
fn unit(elf: &Elf, freed: u64) -> Result<u64, Refusal> {
    let alignments = |loads: bool| {
        let segments = elf.segments.iter().filter(move |it| is_load(it) == loads);
        segments.map(|segment| segment.p_align(LE))
    };
    let linkers = alignments(true).fold(PAGE, u64::max);
    let of_sections = elf.sections.iter().map(|section| section.sh_addralign(LE));
    let page = elf.machine()?.page.min(linkers);
    let least = alignments(false).chain(of_sections).fold(page, u64::max);
    if !linkers.is_power_of_two() || !least.is_power_of_two() {
        return Err(damaged("an alignment is no power of two"));
    }
    Ok(if freed % linkers > freed / MOST_WASTE { least } else { linkers.max(least) })
}

/// Plans a room whose first `kept` bytes are bundles.
fn plan(elf: &Elf, room: &Room, kept: u64, is_moved: bool) -> Result<Plan, Refusal> {
    let kept_end = room.range.start + kept;
    let with = |more_segments: usize| {
        let table = (more_segments > 0 || room.has_table).then(|| kept_end.next_multiple_of(8));
        let size = (elf.segments.len() + more_segments) as u64 * SEGMENT_SIZE;
        (table, table.map_or(kept_end, |table| table + size))
    };
    let (mut table, mut used_end) = with(usize::from(is_moved) + usize::from(room.has_tail));
    let freed = room.range.end.saturating_sub(used_end);
    let unit = unit(elf, freed)?;
    let cut = freed - freed % unit;
    if cut == 0 {
        (table, used_end) = with(usize::from(is_moved));
    }

    let is_executable = elf.header.e_type(LE) == elf::ET_EXEC
        || elf.segments.iter().any(|it| it.p_type(LE) == elf::PT_INTERP);
    let first = elf.segments.iter().find(|it| is_load(it));
    let is_found = !is_executable || first.map(bias) == Some(bias(&elf.segments[room.segment]));
    if used_end > room.range.end || (table.is_some() && !is_found) {
        return Err(Cause::NoRoom.into());
    }
    Ok(Plan { used_end, table, cut, unit })
}

/// Splits the room's segment, and lowers every offset after the cut.
fn apply_cut(elf: &mut Elf, room: &Room, plan: &Plan) {
    let (whole, end) = (elf.segments[room.segment], room.range.end);
    if plan.cut > 0 || !room.has_tail {
        elf.segments[room.segment] = part(&whole, whole.p_offset(LE)..plan.used_end);
    }
    if plan.cut > 0 && room.has_tail {
        let mut tail = part(&whole, end..in_file(&whole).end);
        tail.p_memsz.set(LE, whole.p_memsz(LE) - (end - whole.p_offset(LE)));
        elf.segments.insert(room.segment + 1, tail);
    }
    let lowered =
        |offset: u64| if offset >= end { offset - plan.cut } else { offset.min(end - plan.cut) };
    for segment in elf.segments.iter_mut().filter(|it| plan.cut > 0 && it.p_offset(LE) >= end) {
        segment.p_offset.set(LE, lowered(segment.p_offset(LE)));
        segment.p_align.set(LE, segment.p_align(LE).min(plan.unit));
    }
    for section in &mut elf.sections {
        section.sh_offset.set(LE, lowered(section.sh_offset(LE)));
    }
    elf.header.e_shoff.set(LE, lowered(elf.header.e_shoff(LE)));
    elf.header.e_phoff.set(LE, plan.table.unwrap_or(lowered(elf.header.e_phoff(LE))));
}

/// A segment for `size` bytes, after all the others and after `file_size` bytes of the file.
fn new_segment(elf: &Elf, like: &Segment, file_size: u64, size: u64) -> Result<Segment, Refusal> {
    let page = elf.machine()?.page;
    let ends = elf.segments.iter().map(|it| it.p_vaddr(LE) + it.p_memsz(LE));
    let mut segment = *like;
    segment.p_flags.set(LE, elf::PF_R);
    segment.p_offset.set(LE, file_size.next_multiple_of(page));
    segment.p_vaddr.set(LE, ends.max().unwrap_or(0).next_multiple_of(page));
    segment.p_filesz.set(LE, size);
    segment.p_align.set(LE, page);
    (segment.p_paddr, segment.p_memsz) = (segment.p_vaddr, segment.p_filesz);
    Ok(segment)
}

pub(super) fn rewrite<'a>(
    mut elf: Elf<'a>,
    replacement: Replacement<'a>,
) -> Result<Pieces<'a>, Refusal> {
    let (index, series) = (replacement.index, &replacement.series);
    let (room, old) = (find_room(&elf, index)?, elf.sections[index]);
    let size = series.contents.size();
    let is_moved = size > old.sh_size(LE);
    let mapped = series.reach;
    let plan = plan(&elf, &room, if is_moved { 0 } else { mapped.min(old.sh_size(LE)) }, is_moved)?;
    let (home, file_size) = (elf.segments[room.segment], elf.bytes.len() as u64);
    let added =
        is_moved.then(|| new_segment(&elf, &home, file_size - plan.cut, mapped)).transpose()?;
    pointers::correct(&mut elf, &replacement, added.map_or(old.sh_addr(LE), |it| it.p_vaddr(LE)))?;

    let (segment_table, section_table) = (elf.segment_table(), elf.section_table());
    apply_cut(&mut elf, &room, &plan);
    elf.sections[index].sh_size.set(LE, size);
    if let Some(added) = added {
        let section = &mut elf.sections[index];
        (section.sh_offset, section.sh_addr) = (added.p_offset, added.p_vaddr);
        let last = elf.segments.iter().rposition(is_load).unwrap_or(0);
        elf.segments.insert(last + 1, added);
    }
    elf.header.e_phnum.set(LE, elf.segments.len() as u16);
    if let Some(table) = plan.table {
        let place = part(&home, table..plan.used_end);
        for segment in elf.segments.iter_mut().filter(|it| it.p_type(LE) == elf::PT_PHDR) {
            let Segment { p_type, p_flags, p_align, .. } = *segment;
            *segment = Segment { p_type, p_flags, p_align, ..place };
        }
    }
    let segments = pod::bytes_of_slice(&elf.segments).to_vec();
    let (header, sections) = (elf.header, elf.sections.clone());
    elf.patch_at(0, pod::bytes_of(&header));
    elf.patch_at(section_table.start, pod::bytes_of_slice(&sections));
    if plan.table.is_none() {
        elf.patch_at(segment_table.start, &segments);
    }

    let (mut output, mut bundles) = (Pieces::default(), replacement.series.contents);
    elf.copy(0..room.range.start, &mut output);
    if !is_moved {
        output.append(std::mem::take(&mut bundles));
    }
    if let Some(table) = plan.table {
        output.pad_to(table);
        output.push(segments);
    }
    output.pad_to(room.range.end - plan.cut);
    elf.copy(room.range.end..file_size, &mut output);
    if let Some(added) = added {
        output.pad_to(added.p_offset(LE));
        output.append(bundles);
        output.pad_to(in_file(&added).end);
    }
    Ok(output)
}
