//! An object's metadata note: the bytes of each kernel's entry, and where its figures are.

use std::ops::Range;

use gfxlink_abi::note;

use super::Damage;
use super::msgpack::Cursor;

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
}

impl<'a> KernelEntry<'a> {
    pub(crate) fn stated(&self, figure: Figure) -> Option<&Stated> {
        self.figures[figure as usize].as_ref()
    }

    pub(crate) fn value(&self, figure: Figure) -> Option<u32> {
        self.stated(figure).map(|stated| stated.value)
    }

    fn read(cursor: &mut Cursor<'a>) -> Option<Self> {
        let (start, mut entry) = (cursor.at, Self::default());
        for _ in 0..cursor.map()? {
            let key = cursor.string()?;
            let from = (cursor.at - start) as u32;
            let span = |cursor: &Cursor<'_>| from..(cursor.at - start) as u32;
            if let Some(&(figure, _)) = Figure::ALL.iter().find(|(_, name)| name.as_bytes() == key) {
                let stated = Stated { value: cursor.number()?, span: span(cursor) };
                if entry.figures[figure as usize].replace(stated).is_some() {
                    return None;
                }
                continue;
            }
            match key {
                b".name" => entry.name = cursor.string()?,
                b".symbol" => entry.symbol = cursor.string()?,
                b".args" => entry.arguments = cursor.value().map(|_| Some(span(cursor)))?,
                b".reqd_workgroup_size" => {
                    let mut sides = (0..cursor.array()?).map(|_| cursor.number());
                    let size = sides.try_fold(1_u32, |size, side| Some(size.saturating_mul(side?)))?;
                    entry.required_workgroup = (size > 0).then_some(size);
                }
                _ => drop(cursor.value()?),
            }
        }
        entry.bytes = cursor.since(start);
        Some(entry)
    }

    fn missing_key(&self) -> Option<&'static str> {
        let figure = Figure::REQUIRED.iter().find(|&&figure| self.stated(figure).is_none());
        let figure = figure.map(|&figure| Figure::ALL[figure as usize].1);
        if self.symbol.is_empty() { Some(".symbol") } else { figure }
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
            let mut cursor = Cursor::new(note.data);
            if note.is_metadata() && metadata.read_note(&mut cursor).is_none() {
                return Err(format!("a value is damaged or has the wrong type at byte {}", cursor.at));
            }
        }
        match metadata.kernels.iter().enumerate().find_map(|(i, k)| Some((i, k.missing_key()?))) {
            Some((index, key)) => Err(format!("kernel {} has no {key}", index + 1)),
            None => Ok(metadata),
        }
    }

    fn read_note(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        for _ in 0..cursor.map()? {
            match cursor.string()? {
                KERNELS_KEY => {
                    for _ in 0..cursor.array()? {
                        self.kernels.push(KernelEntry::read(cursor)?);
                    }
                }
                PRINTF_KEY => {
                    for _ in 0..cursor.array()? {
                        self.printf_formats.push(cursor.string()?);
                    }
                }
                TARGET_KEY => self.target = Some(cursor.string()?),
                key => self.rest.push((key, cursor.value()?)),
            }
        }
        Some(())
    }

    /// OpenCL numbers a file's formats from 1. HIP's all have the number 0, and a hash instead.
    pub(crate) fn has_numbered_formats(&self) -> bool {
        self.printf_formats.iter().any(|format| !format.starts_with(b"0:"))
    }
}
