//! Static libraries. Members keep their headers and their order; the symbol index, which holds
//! their offsets, is corrected.

use foldhash::{HashMap, HashMapExt};
use gfxlink_abi::magic::is_bitcode;
use object::archive::Header;
use object::pod;
use object::read::archive::{ArchiveFile, ArchiveKind};

use super::task::{Job, Task};
use super::{Cause, Leftover, Pieces, Refusal, Rewritten};
use crate::container::part::{Label, label};

const HEADER_SIZE: usize = size_of::<Header>();
/// Where the first member's contents start: those of the symbol index, if there is one.
const INDEX_START: usize = object::archive::MAGIC.len() + HEADER_SIZE;

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::damaged(format!("damaged archive: {cause}"))
}

pub(super) fn prune<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    if archive.is_thin() {
        return Err(Cause::ThinArchive.into());
    }
    let members: Vec<_> = archive.members().collect::<Result<_, _>>().map_err(damaged)?;
    let jobs = members.iter().map(|member| Job {
        label: Label::Member(label(member.name())),
        inflates_to: 0,
        part: member.data(bytes),
    });
    let results = task.each(jobs.collect(), |task, data| {
        let data = data.map_err(damaged)?;
        if is_bitcode(data) {
            task.note(Leftover::Bitcode);
        }
        task.member(|task| super::member(task, data))
    })?;
    if results.iter().all(Option::is_none) {
        return Ok(None);
    }

    let other_format = || Refusal::unsupported("an archive that is not in GNU's format");
    let first = members[0].file_range().0 as usize - HEADER_SIZE;
    let (mut body, mut offsets) = (Pieces::default(), HashMap::new());
    for (member, new) in members.iter().zip(results) {
        // BSD's long names lie between the header and the contents.
        let header = member.header().filter(|header| !header.name.starts_with(b"#1/"));
        let mut header = *header.ok_or_else(other_format)?;
        let new = new.unwrap_or(member.data(bytes).map_err(damaged)?.into());
        header.size = (format!("{:<10}", new.size()).as_bytes().try_into())
            .map_err(|_| Refusal::unsupported("an archive with a member of 10 GB"))?;
        offsets.insert(member.file_range().0 - HEADER_SIZE as u64, first as u64 + body.size());
        body.push(pod::bytes_of(&header).to_vec());
        body.append(new);
        if body.size() % 2 == 1 {
            body.push(&b"\n"[..]);
        }
    }
    let mut head = bytes[..first].to_vec();
    let has_index = archive.symbols().map_err(damaged)?.is_some();
    match archive.kind() {
        ArchiveKind::Gnu if has_index => correct_index::<4>(&mut head, &offsets)?,
        ArchiveKind::Gnu64 => correct_index::<8>(&mut head, &offsets)?,
        ArchiveKind::Gnu | ArchiveKind::Unknown => {}
        _ => return Err(other_format()),
    }
    let mut contents = Pieces::from(head);
    contents.append(body);
    Ok(Some(contents))
}

/// The index is a count, an offset for each symbol, and the names. Its numbers are big-endian.
fn correct_index<const WIDTH: usize>(
    head: &mut [u8],
    offsets: &HashMap<u64, u64>,
) -> Result<(), Refusal> {
    let read = |field: &[u8]| field.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let mut fields = head.get_mut(INDEX_START..).unwrap_or_default().chunks_exact_mut(WIDTH);
    let count = fields.next().map_or(0, |count| read(count));
    for field in fields.take(count as usize) {
        let new = offsets.get(&read(field)).ok_or_else(|| damaged("its index misses a member"))?;
        field.copy_from_slice(&new.to_be_bytes()[8 - WIDTH..]);
        if read(field) != *new {
            return Err(Refusal::unsupported("an archive that would grow past 4 GiB"));
        }
    }
    Ok(())
}
