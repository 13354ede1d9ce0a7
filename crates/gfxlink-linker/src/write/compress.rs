//! `--compress-debug-sections`. A compressed section's size is known only once it is made, so these
//! are made while the output is laid out, and held until it is written.

use std::io::{self, Write};

use gfxlink_abi::compressed_section::{Compression, Compressor};

use super::Image;
use crate::diagnostic::{Cause, Diagnostic, text};
use crate::layout::OutputSection;
use crate::parallel;
use crate::parse::sections::Role;

/// Fewer bytes than this are compressed on the calling thread.
const FEW_BYTES: u64 = 256 << 10;

type Compressed = Result<Option<Vec<u8>>, Box<Diagnostic>>;

impl Image<'_, '_> {
    /// For each section of the output, its compressed contents, if they are smaller.
    pub(super) fn compress_debug_sections(&self, method: Compression) -> Vec<Compressed> {
        let is_debug = |section: &OutputSection<'_>| {
            section.role == Role::Unloaded && section.name.starts_with(b".debug")
        };
        let sections = &self.layout.sections;
        let size: u64 = sections.iter().filter(|it| is_debug(it)).map(|it| it.size).sum();
        parallel::map_if(size >= FEW_BYTES, sections, |_, section| match is_debug(section) {
            true => self.compress(section, method),
            false => Ok(None),
        })
    }

    fn compress(&self, section: &OutputSection<'_>, method: Compression) -> Compressed {
        let failed = |error: io::Error| {
            let message = format!("cannot compress {}: {error}", text(section.name));
            Box::new(Diagnostic::new(Cause::Limit, message))
        };
        let mut stream = Compressor::new(method, section.size, section.align).map_err(failed)?;
        let (mut member, mut written) = (Vec::new(), 0);
        for &(file, index) in &section.members {
            member.clear();
            member.resize((self.layout.placed[file][index as usize].address - written) as usize, 0);
            self.render_section(file, index, &mut member)?;
            stream.write_all(&member).map_err(failed)?;
            written += member.len() as u64;
        }
        let bytes = stream.finish().map_err(failed)?;
        Ok(Some(bytes).filter(|bytes| (bytes.len() as u64) < section.size))
    }
}
