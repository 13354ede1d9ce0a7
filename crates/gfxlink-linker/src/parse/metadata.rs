//! An object's metadata note: the bytes of each kernel's entry, and where its figures are.

use std::ops::Range;

use gfxlink_abi::msgpack::{Cursor, Unexpected};
use gfxlink_abi::note;

use super::Damage;
use crate::prefetch::fetch;

pub(crate) const KERNELS_KEY: &[u8] = b"amdhsa.kernels";
pub(crate) const PRINTF_KEY: &[u8] = b"amdhsa.printf";
pub(crate) const TARGET_KEY: &[u8] = b"amdhsa.target";

/// The values of a kernel's entry that the link may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Figure {
    Agprs,
    Lds,
    MaxWorkgroup,
    Stack,
    Sgprs,
    DynamicStack,
    Vgprs,
}

impl Figure {
    pub(crate) const ALL: [(Self, &str); 7] = [
        (Self::Agprs, ".agpr_count"),
        (Self::Lds, ".group_segment_fixed_size"),
        (Self::MaxWorkgroup, ".max_flat_workgroup_size"),
        (Self::Stack, ".private_segment_fixed_size"),
        (Self::Sgprs, ".sgpr_count"),
        (Self::DynamicStack, ".uses_dynamic_stack"),
        (Self::Vgprs, ".vgpr_count"),
    ];

    /// The runtime cannot launch a kernel without these.
    const REQUIRED: [Self; 2] = [Self::Lds, Self::Stack];
}

#[derive(Clone)]
pub(crate) struct Stated {
    pub(crate) value: u32,
    /// Where the value is within the entry's bytes.
    pub(crate) span: Range<u32>,
}

#[derive(Default)]
pub(crate) struct KernelEntry<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) name: &'a [u8],
    /// The descriptor's symbol.
    pub(crate) symbol: &'a [u8],
    /// The work-items of `.reqd_workgroup_size`.
    pub(crate) required_workgroup: Option<u32>,
    /// Where the array of arguments is within `bytes`.
    pub(crate) arguments: Option<Range<u32>>,
    figures: [Option<Stated>; Figure::ALL.len()],
    repeats_a_key: bool,
}

impl<'a> KernelEntry<'a> {
    pub(crate) fn stated(&self, figure: Figure) -> Option<&Stated> {
        self.figures[figure as usize].as_ref()
    }

    pub(crate) fn value(&self, figure: Figure) -> Option<u32> {
        self.stated(figure).map(|stated| stated.value)
    }

    fn read(note: &'a [u8], cursor: &mut Cursor<'a>) -> Result<Self, Unexpected> {
        let (start, mut entry) = (cursor.offset(), Self::default());
        for _ in 0..cursor.map()? {
            let key = cursor.string()?;
            let from = (cursor.offset() - start) as u32;
            let span = |cursor: &Cursor<'_>| from..(cursor.offset() - start) as u32;
            if let Some(&(figure, _)) = Figure::ALL.iter().find(|(_, name)| name.as_bytes() == key)
            {
                let is_flag = figure == Figure::DynamicStack;
                let flag = if is_flag { cursor.boolean().ok() } else { None };
                let value = flag.map_or_else(|| cursor.u32(), |flag| Ok(flag.into()))?;
                let earlier =
                    entry.figures[figure as usize].replace(Stated { value, span: span(cursor) });
                entry.repeats_a_key |= earlier.is_some();
                continue;
            }
            match key {
                b".name" => entry.name = cursor.string()?,
                b".symbol" => entry.symbol = cursor.string()?,
                b".args" => entry.arguments = cursor.skip().map(|_| Some(span(cursor)))?,
                b".reqd_workgroup_size" => {
                    let mut sides = (0..cursor.array()?).map(|_| cursor.u32());
                    let size =
                        sides.try_fold(1_u32, |size, side| Ok(size.saturating_mul(side?)))?;
                    entry.required_workgroup = (size > 0).then_some(size);
                }
                _ => drop(cursor.skip()?),
            }
        }
        entry.bytes = &note[start..cursor.offset()];
        Ok(entry)
    }

    fn fault(&self) -> Option<Damage> {
        let figure = Figure::REQUIRED.iter().find(|&&figure| self.stated(figure).is_none());
        let figure = figure.map(|&figure| Figure::ALL[figure as usize].1);
        let missing = if self.symbol.is_empty() { Some(".symbol") } else { figure };
        let repeat = self.repeats_a_key.then(|| "has a key twice".to_owned());
        missing.map(|key| format!("has no {key}")).or(repeat)
    }
}

#[derive(Default)]
pub(crate) struct Metadata<'a> {
    pub(crate) kernels: Vec<KernelEntry<'a>>,
    pub(crate) printf_formats: Vec<&'a [u8]>,
    pub(crate) target: Option<&'a [u8]>,
    /// The other top-level keys, each with the bytes of its value.
    pub(crate) rest: Vec<(&'a [u8], &'a [u8])>,
}

impl<'a> Metadata<'a> {
    pub(super) fn read(sections: impl Iterator<Item = &'a [u8]>) -> Result<Self, Damage> {
        let mut metadata = Self::default();
        for note in sections.flat_map(note::notes) {
            let note = note.map_err(|error| error.to_string())?;
            if note.is_metadata() {
                fetch(note.data);
                metadata.read_note(note.data).map_err(|error| error.to_string())?;
            }
        }
        match metadata.kernels.iter().enumerate().find_map(|(i, k)| Some((i, k.fault()?))) {
            Some((index, fault)) => Err(format!("kernel {} {fault}", index + 1)),
            None => Ok(metadata),
        }
    }

    fn read_note(&mut self, note: &'a [u8]) -> Result<(), Unexpected> {
        let mut cursor = Cursor::new(note);
        for _ in 0..cursor.map()? {
            match cursor.string()? {
                KERNELS_KEY => {
                    for _ in 0..cursor.array()? {
                        self.kernels.push(KernelEntry::read(note, &mut cursor)?);
                    }
                }
                PRINTF_KEY => {
                    for _ in 0..cursor.array()? {
                        self.printf_formats.push(cursor.string()?);
                    }
                }
                TARGET_KEY => self.target = Some(cursor.string()?),
                key => self.rest.push((key, cursor.skip()?)),
            }
        }
        Ok(())
    }

    /// OpenCL numbers a file's formats from 1. HIP's all have the number 0, and a hash instead.
    pub(crate) fn has_numbered_formats(&self) -> bool {
        self.printf_formats.iter().any(|format| !format.starts_with(b"0:"))
    }
}
