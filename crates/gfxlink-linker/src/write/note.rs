//! The one metadata note.
//!
//! A kernel's entry is its input's bytes with a few values replaced, so unknown keys survive.

use gfxlink_abi::note::{self, OWNER_AMDGPU, TYPE_METADATA};
use gfxlink_abi::target::Target;
use hashbrown::HashSet;
use rmp::encode::ByteBuf;

use super::Piece;
use super::packer::Packer;
use crate::kernels::arguments::{self, DYNAMIC_LDS_SIZE, PRINTF_BUFFER};
use crate::needs::Traits;
use crate::parse::metadata::{Figure, KERNELS_KEY, KernelEntry, PRINTF_KEY, TARGET_KEY};
use crate::{Analysis, parallel};

const VERSION_KEY: &[u8] = b"amdhsa.version";
/// Where a note has the size of its contents.
const SIZE_AT: usize = 4;

pub(super) struct Note {
    before: Vec<u8>,
    /// For each kernel; 0 if it has no entry.
    entry_sizes: Vec<u64>,
    after: Vec<u8>,
}

impl Note {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        if analysis.program.platform.code_object_version == 2 {
            return Self::of_version_2(analysis);
        }
        let entry_sizes = parallel::map_small_items(&analysis.roots, |kernel, _| {
            let Some(entry) = entry_of(analysis, kernel) else { return 0 };
            let mut size = 0;
            splice(analysis, kernel, entry, |bytes| size += bytes.len() as u64);
            size
        });
        let (keys, mut after) = other_keys(analysis);
        let mut before = Packer::default();
        note::Note { owner: OWNER_AMDGPU, kind: TYPE_METADATA, data: &[] }
            .write(before.0.as_mut_vec());
        let header_size = before.0.as_slice().len();
        let listed = entry_sizes.iter().filter(|&&size| size > 0).count();
        before.map(1 + keys).string(KERNELS_KEY).array(listed);
        let mut before = before.0.into_vec();
        let size =
            (before.len() - header_size + after.len()) as u64 + entry_sizes.iter().sum::<u64>();
        before[SIZE_AT..][..4].copy_from_slice(&(size as u32).to_le_bytes());
        after.resize(after.len() + (size.next_multiple_of(4) - size) as usize, 0);
        Self { before, entry_sizes, after }
    }

    /// The inputs agree on the note of each type.
    fn of_version_2(analysis: &Analysis<'_>) -> Self {
        let (mut before, mut seen) = (Vec::new(), HashSet::new());
        let notes = analysis.program.objects.iter().flat_map(|object| object.version_2_notes());
        notes.filter(|note| seen.insert(note.kind)).for_each(|note| note.write(&mut before));
        Self { before, entry_sizes: Vec::new(), after: Vec::new() }
    }

    pub(super) fn size(&self) -> u64 {
        (self.before.len() + self.after.len()) as u64 + self.entry_sizes.iter().sum::<u64>()
    }

    pub(super) fn list(&self, mut add: impl FnMut(u64, Piece)) {
        add(self.before.len() as u64, Piece::Bytes(self.before.clone()));
        for (kernel, &size) in self.entry_sizes.iter().enumerate() {
            add(size, Piece::KernelEntry(kernel));
        }
        add(self.after.len() as u64, Piece::Bytes(self.after.clone()));
    }
}

/// The top-level keys besides the kernels: their number, and their bytes.
fn other_keys(analysis: &Analysis<'_>) -> (usize, Vec<u8>) {
    let program = &analysis.program;
    let all = || program.objects.iter().map(|object| &object.metadata);
    let (mut out, mut keys, mut seen) = (Packer::default(), HashSet::new(), HashSet::new());
    let formats: Vec<_> =
        all().flat_map(|m| &m.printf_formats).filter(|&&f| seen.insert(f)).collect();
    if !formats.is_empty() {
        keys.insert(PRINTF_KEY);
        out.string(PRINTF_KEY).array(formats.len());
        formats.iter().fold(&mut out, |out, format| out.string(format));
    }
    let version = program.platform.code_object_version;
    if version >= 4 {
        keys.insert(TARGET_KEY);
        out.string(TARGET_KEY)
            .string(target_name(program.platform.target, all().flat_map(|m| m.target)).as_bytes());
    }
    for &(key, value) in all().flat_map(|metadata| &metadata.rest) {
        if keys.insert(key) {
            out.string(key).raw(value);
        }
    }
    if keys.insert(VERSION_KEY) {
        let minor = (version - 3).min(2).into();
        out.string(VERSION_KEY).array(2).number(1).number(minor);
    }
    (keys.len(), out.0.into_vec())
}

/// Compilers spell the triple differently, so an input's spelling is kept where there is one.
fn target_name<'a>(target: Target, stated: impl Iterator<Item = &'a [u8]>) -> String {
    let mut stated = stated.filter_map(|name| str::from_utf8(name).ok()).peekable();
    let triple = stated.peek().and_then(|first| first.split_once("gfx")).map(|(triple, _)| triple);
    let exact = stated.find(|name| name.parse() == Ok(target));
    exact.map_or_else(|| format!("{}{target}", triple.unwrap_or("amdgcn-amd-amdhsa--")), Into::into)
}

fn entry_of<'s, 'a>(analysis: &'s Analysis<'a>, kernel: usize) -> Option<&'s KernelEntry<'a>> {
    analysis.program.copy_of(&analysis.roots[kernel]).entry(&analysis.program.objects)
}

pub(super) fn render_entry(analysis: &Analysis<'_>, kernel: usize, out: &mut Vec<u8>) {
    if let Some(entry) = entry_of(analysis, kernel) {
        splice(analysis, kernel, entry, |bytes| out.extend_from_slice(bytes));
    }
}

/// Gives `emit` the parts of a kernel's new entry.
fn splice(
    analysis: &Analysis<'_>,
    index: usize,
    entry: &KernelEntry<'_>,
    mut emit: impl FnMut(&[u8]),
) {
    let kernel = &analysis.kernels[index];
    let is_fitted = kernel.max_workgroup_size != kernel.claimed_workgroup_size;
    if kernel.finished && kernel.room == 0 && !is_fitted {
        return emit(entry.bytes);
    }
    // The spans to replace, and the spans of `new` to replace them with.
    let (mut edits, mut new) = (Vec::with_capacity(8), Packer(ByteBuf::with_capacity(40)));
    for (figure, _) in Figure::ALL {
        let (value, start) = (kernel.figure(figure), new.0.as_slice().len());
        let is_kept = figure == Figure::MaxWorkgroup && !is_fitted;
        if let Some(stated) =
            entry.stated(figure).filter(|stated| stated.value != value && !is_kept)
        {
            if figure == Figure::DynamicStack {
                new.boolean(value != 0)
            } else {
                new.number(value)
            };
            edits.push((stated.span.clone(), start..new.0.as_slice().len()));
        }
    }
    let start = new.0.as_slice().len();
    if let Some(span) = add_arguments(analysis, index, entry, &mut new).and(entry.arguments.clone())
    {
        edits.push((span, start..new.0.as_slice().len()));
    }
    edits.sort_unstable_by_key(|(old, _)| old.start);
    let mut copied = 0;
    for (old, replacement) in edits {
        emit(&entry.bytes[copied..old.start as usize]);
        emit(&new.0.as_slice()[replacement]);
        copied = old.end as usize;
    }
    emit(&entry.bytes[copied..]);
}

/// Writes the kernel's arguments with the hidden ones that it lacks, if it lacks any.
fn add_arguments(
    analysis: &Analysis<'_>,
    index: usize,
    entry: &KernelEntry<'_>,
    out: &mut Packer,
) -> Option<()> {
    let prints = analysis.calls.total(analysis.roots[index].node).traits.has(Traits::PRINTF)
        && !analysis.program.has_numbered_formats;
    let wanted = [(PRINTF_BUFFER, prints), (DYNAMIC_LDS_SIZE, analysis.kernels[index].dynamic_lds)];
    let mut wanted = wanted.into_iter().filter(|&(_, is_wanted)| is_wanted).peekable();
    let listed = wanted.peek().and_then(|_| arguments::read(entry))?;
    let missing: Vec<_> =
        wanted.filter_map(|(hidden, _)| Some((hidden.missing_at(&listed)?, hidden))).collect();
    out.array(listed.len() + missing.first().map(|_| missing.len())?);
    let mut listed = listed.iter().peekable();
    for (offset, hidden) in missing {
        while let Some(argument) = listed.next_if(|argument| argument.offset < offset) {
            out.raw(argument.bytes);
        }
        out.map(3).string(b".offset").number(offset).string(b".size").number(hidden.size);
        out.string(b".value_kind").string(hidden.kind.as_bytes());
    }
    listed.fold(out, |out, argument| out.raw(argument.bytes));
    Some(())
}
