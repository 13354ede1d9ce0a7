//! The second half of the link: the output as a list of pieces, and their bytes.
//!
//! Nothing large is built ahead. Each thread renders a run of neighbouring pieces, one whole piece
//! at a time, and hands the bytes to the caller while they are still in its cache.

mod build_id;
mod compress;
mod contents;
mod descriptors;
mod dynamic;
mod frames;
mod headers;
mod map;
mod note;
mod packer;
mod relocate;
mod stream;
mod strings;
mod symbol_tables;
mod symbols;
mod values;

use std::io;
use std::sync::Mutex;

use crate::diagnostic::Diagnostic;
use crate::ids::FileId;
use crate::layout::{HEADERS_SIZE, Layout, Made, OutputSection, SIGNATURE, raised_alignments};
use crate::options::{BuildId, Strip};
use crate::parse::sections::Role;

use crate::report::Report;
use crate::{Analysis, parallel, why};
pub(crate) use contents::Contents;
use descriptors::Descriptors;
use dynamic::Got;
use frames::TrimmedFrames;
use note::Note;
use stream::Outlet;
use strings::MergedStrings;
use symbols::{Scope, SymbolLists};
use values::Values;

/// The threads share out about this many runs of pieces, with the least and most bytes for one.
const RUNS: u64 = 64;
const RUN_BYTES: (u64, u64) = (256 << 10, 8 << 20);

/// A laid-out code object, ready to be written.
pub struct Image<'s, 'a> {
    analysis: &'s Analysis<'a>,
    layout: Layout<'a>,
    frames: &'s TrimmedFrames,
    strings: MergedStrings,
    descriptors: Descriptors,
    got: Got,
    note: Note,
    symbols: &'s SymbolLists,
    values: Values,
    /// Each with its offset in the file, in order.
    pieces: Vec<(u64, Piece)>,
    size: u64,
}

enum Piece {
    Bytes(Vec<u8>),
    Section(FileId, u32),
    KernelEntry(usize),
    Symbols(FileId, Scope),
    Names(FileId, Scope),
    Pointers(FileId),
}

/// Why an output is incomplete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// A relocation is damaged, or its value does not fit its field.
    #[error(transparent)]
    Refused(Report),
    /// The caller's sink failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<'s, 'a> Image<'s, 'a> {
    pub(crate) fn new(analysis: &'s Analysis<'a>) -> Result<Self, Report> {
        let Analysis { program, options, .. } = analysis;
        let (mut report, files) = (analysis.report.clone(), program.objects.len());
        let Contents { symbols, frames, damage } = &analysis.contents;
        report.gather(damage.iter().map(|damage| Err::<(), _>(damage.clone().into())))?;
        let (got, note) = parallel::join(files, || Got::new(analysis), || Note::new(analysis));
        let build_id = options.build_id.as_ref().map(|id| build_id::note(id, None).len() as u64);
        let relocations = dynamic::relocations_size(analysis, &got);
        let made = [
            (Made::Note, note.size()),
            (Made::BuildId, build_id.unwrap_or(0)),
            (Made::DynamicSymbols, symbols.table_size(Scope::Global)),
            (Made::Hash, symbols.hash_size()),
            (Made::DynamicNames, symbols.names_size(Scope::Global)),
            (Made::DynamicRelocations, relocations),
            (Made::Dynamic, dynamic::table_size(relocations)),
            (Made::Got, got.size()),
        ];
        let made: Vec<_> = made.into_iter().filter(|&(_, size)| size > 0).collect();
        let raised = raised_alignments(program);
        let strings = MergedStrings::new(program);
        let shape = |file, index| {
            let section = program.objects[file].section(index);
            match section.role {
                // Padding between two files' frames would read as the end of all frames.
                Role::Frames => (frames.size(file, index).unwrap_or(section.size), 1),
                Role::Unloaded if let Some(bytes) = strings.bytes(file, index) => {
                    (bytes.len() as u64, 1)
                }
                _ => (section.size, *raised.get(&(file, index)).unwrap_or(&section.align)),
            }
        };
        let mut layout = report.gather([Layout::new(program, &made, shape)])?.remove(0);

        let record = || {
            why::record::encode(
                analysis,
                |file, spot| layout.address(file, spot),
                why::record::stable_name,
            )
        };
        let (why, (values, hash)) = parallel::join(
            files,
            || if options.strip < Strip::All { record() } else { Vec::new() },
            || (Values::new(program, &layout), symbols.hash_table()),
        );
        if !why.is_empty() {
            layout.append(Made::Why, why.iter().map(|chunk| chunk.len() as u64).sum());
        }
        layout.append(Made::Symbols, symbols.table_size(Scope::Local));
        layout.append(Made::Names, symbols.names_size(Scope::Local));
        layout.append(Made::SectionNames, headers::section_names_size(&layout));
        let (pieces, descriptors) = (Vec::new(), Descriptors::new(analysis));
        let mut image = Self {
            analysis,
            layout,
            frames,
            strings,
            descriptors,
            got,
            note,
            symbols,
            values,
            pieces,
            size: 0,
        };
        let mut compressed = Vec::new();
        if let Some(method) = options.compress_debug_sections {
            compressed = report.gather(image.compress_debug_sections(method))?;
            image.layout.shrink(&compressed);
        }
        image.list_pieces(hash, why, compressed);
        Ok(image)
    }

    fn list_pieces(
        &mut self,
        mut hash: Vec<u8>,
        mut why: Vec<Vec<u8>>,
        compressed: Vec<Option<Vec<u8>>>,
    ) {
        let table_offset = self.layout.end.next_multiple_of(8);
        let header =
            headers::file_header(&self.analysis.program.platform, &self.layout, table_offset);
        debug_assert_eq!(header.len() as u64, HEADERS_SIZE);
        let mut pieces = vec![(0, Piece::Bytes(header))];
        let mut compressed = compressed.into_iter().flatten();
        for section in &self.layout.sections {
            let mut offset = section.offset;
            let mut add = |size: u64, piece: Piece| {
                pieces.extend((size > 0).then_some((offset, piece)));
                offset += size;
            };
            let mut add_bytes = |bytes: Vec<u8>| add(bytes.len() as u64, Piece::Bytes(bytes));
            match section.made {
                None if section.is_compressed => compressed.next().into_iter().for_each(add_bytes),
                None => self.list_members(section, &mut pieces),
                Some(Made::Note) => self.note.list(add),
                Some(Made::BuildId) => {
                    self.analysis
                        .options
                        .build_id
                        .iter()
                        .for_each(|id| add_bytes(build_id::note(id, None)));
                }
                Some(Made::DynamicSymbols) => self.list_symbols(Scope::Global, add),
                Some(Made::Symbols) => self.list_symbols(Scope::Local, add),
                Some(Made::DynamicNames) => self.symbols.list_names(Scope::Global, add),
                Some(Made::Names) => self.symbols.list_names(Scope::Local, add),
                Some(Made::Hash) => add_bytes(std::mem::take(&mut hash)),
                Some(Made::DynamicRelocations) => self.list_relocations(add),
                Some(Made::Dynamic) => add_bytes(dynamic::table(&self.layout)),
                Some(Made::Got) => add_bytes(self.got_contents()),
                Some(Made::Comment) => {
                    add_bytes(SIGNATURE.into());
                    self.list_members(section, &mut pieces);
                }
                Some(Made::Why) => why.drain(..).for_each(add_bytes),
                Some(Made::SectionNames) => add_bytes(headers::section_names(&self.layout)),
            }
        }
        // The loader takes the end of the section table for the end of the file.
        let table = headers::section_table(&self.layout, self.symbols.first_global());
        self.size = table_offset + table.len() as u64;
        pieces.push((table_offset, Piece::Bytes(table)));
        self.pieces = pieces;
    }

    fn list_members(&self, section: &OutputSection<'_>, pieces: &mut Vec<(u64, Piece)>) {
        if section.role != Role::Zeroed {
            pieces.extend(section.members.iter().map(|&(file, index)| {
                let address = self.layout.placed[file][index as usize].address;
                (section.offset + (address - section.address), Piece::Section(file, index))
            }));
        }
    }

    /// The size of the output in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The output.
    ///
    /// # Errors
    /// If a relocation is damaged, or its value does not fit its field.
    pub fn to_vec(&self) -> Result<Vec<u8>, Report> {
        let output = Mutex::new(vec![0; self.size as usize]);
        let copy = |offset: u64, bytes: &[u8]| {
            let mut output = output.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            output[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            Ok(())
        };
        match self.write(copy) {
            Err(WriteError::Refused(report)) => Err(report),
            _ => Ok(output.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner())),
        }
    }

    /// Gives `sink` every byte of the output with its offset: in parts, in any order, and from
    /// several threads. A later part may overwrite an earlier one.
    ///
    /// # Errors
    /// If the sink fails or a relocation cannot be applied. What was written is then useless.
    pub fn write(
        &self,
        sink: impl Fn(u64, &[u8]) -> io::Result<()> + Sync,
    ) -> Result<(), WriteError> {
        self.write_to(&sink)
    }

    /// It is not generic, so that it is compiled once, and with this crate's optimisation.
    #[inline(never)]
    fn write_to(
        &self,
        sink: &(dyn Fn(u64, &[u8]) -> io::Result<()> + Sync),
    ) -> Result<(), WriteError> {
        let build_id = self.analysis.options.build_id.as_ref();
        let (is_hashed, outlet) = (matches!(build_id, Some(BuildId::Hash(_))), Outlet::new(&sink));
        let results = parallel::map_with_buffer(self.runs(), |buffer, (pieces, end)| {
            let mut stream = outlet.stream(pieces[0].0, buffer, is_hashed);
            for (offset, piece) in pieces {
                if let Err(diagnostic) = self.render(piece, stream.at(*offset)?) {
                    return Ok(Err(diagnostic));
                }
            }
            stream.finish(end).map(Ok)
        });
        let results = results.into_iter().collect::<io::Result<Vec<_>>>()?;
        let hashes = self.analysis.report.clone().gather(results).map_err(WriteError::Refused)?;
        if let (Some(id @ BuildId::Hash(_)), Some((_, section))) =
            (build_id, self.layout.find(Made::BuildId))
        {
            let mut hasher = blake3::Hasher::new();
            for hash in hashes.iter().flatten() {
                hasher.update(hash.as_bytes());
            }
            sink(section.offset, &build_id::note(id, Some(&hasher)))?;
        }
        Ok(())
    }

    /// Runs of pieces, each with the offset at which the next begins.
    fn runs(&self) -> Vec<(&[(u64, Piece)], u64)> {
        let length = (self.size / RUNS).clamp(RUN_BYTES.0, RUN_BYTES.1);
        let (mut rest, mut runs) = (&self.pieces[..], Vec::new());
        while let Some(&(start, _)) = rest.first() {
            let run;
            (run, rest) = rest.split_at(rest.partition_point(|piece| piece.0 < start + length));
            runs.push((run, rest.first().map_or(self.size, |piece| piece.0)));
        }
        runs
    }

    fn render(&self, piece: &Piece, out: &mut Vec<u8>) -> Result<(), Box<Diagnostic>> {
        match *piece {
            Piece::Bytes(ref bytes) => out.extend_from_slice(bytes),
            Piece::Section(file, index) => return self.render_section(file, index, out),
            Piece::KernelEntry(kernel) => note::render_entry(self.analysis, kernel, out),
            Piece::Symbols(file, scope) => self.render_symbols(file, scope, out),
            Piece::Names(file, scope) => self.render_names(file, scope, out),
            Piece::Pointers(file) => self.render_pointers(file, out),
        }
        Ok(())
    }
}
