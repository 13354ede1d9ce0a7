//! Static libraries.

use object::read::archive::ArchiveFile;

use super::ContainerError;
use super::Skipped;
use super::part::{Content, Expect, Part, label};

pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, ContainerError> {
    let damaged = |cause| ContainerError::damaged("archive", cause);
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    let parts = archive.members().map(|member| match member {
        Ok(member) if member.is_thin() => {
            let path = label(member.name());
            Part::member(member.name(), Content::Skipped(Skipped::ThinMember(path)))
        }
        Ok(member) => {
            let (offset, size) = member.file_range();
            Part::member(member.name(), Content::within(bytes, offset, size, Expect::Anything))
        }
        Err(cause) => Part::unreadable(damaged(cause)),
    });
    Ok(parts.collect())
}
