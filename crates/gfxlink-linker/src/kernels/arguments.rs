//! Hidden arguments that a kernel needs only because of what it reaches. The runtime fills in just
//! those that the metadata lists.

use gfxlink_abi::msgpack::{Cursor, Unexpected};

use crate::parse::metadata::KernelEntry;

/// The first hidden argument from code object version 5 on. The others have fixed distances to it.
const FIRST_HIDDEN: &[u8] = b"hidden_block_count_x";

#[derive(Clone, Copy)]
pub(crate) struct Hidden {
    pub(crate) kind: &'static str,
    distance: u32,
    pub(crate) size: u32,
}

pub(crate) const PRINTF_BUFFER: Hidden =
    Hidden { kind: "hidden_printf_buffer", distance: 72, size: 8 };
pub(crate) const DYNAMIC_LDS_SIZE: Hidden =
    Hidden { kind: "hidden_dynamic_lds_size", distance: 120, size: 4 };

pub(crate) struct Argument<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) offset: u32,
    kind: &'a [u8],
}

/// A kernel's arguments, unless the list is absent or is not made of maps.
pub(crate) fn read<'a>(entry: &KernelEntry<'a>) -> Option<Vec<Argument<'a>>> {
    let span = entry.arguments.clone()?;
    let mut list = Cursor::new(&entry.bytes[span.start as usize..span.end as usize]);
    (0..list.array().ok()?).map(|_| list.skip().and_then(Argument::read).ok()).collect()
}

impl<'a> Argument<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, Unexpected> {
        let (mut cursor, mut argument) = (Cursor::new(bytes), Self { bytes, offset: 0, kind: &[] });
        for _ in 0..cursor.map()? {
            match cursor.string()? {
                b".offset" => argument.offset = cursor.u32()?,
                b".value_kind" => argument.kind = cursor.string()?,
                _ => drop(cursor.skip()?),
            }
        }
        Ok(argument)
    }
}

impl Hidden {
    pub(crate) fn is_among(self, arguments: &[Argument<'_>]) -> bool {
        arguments.iter().any(|argument| argument.kind == self.kind.as_bytes())
    }

    /// The offset to add it at, if the kernel has hidden arguments but not this one.
    pub(crate) fn missing_at(self, arguments: &[Argument<'_>]) -> Option<u32> {
        let first = arguments.iter().find(|argument| argument.kind == FIRST_HIDDEN)?;
        first.offset.checked_add(self.distance).filter(|_| !self.is_among(arguments))
    }
}
