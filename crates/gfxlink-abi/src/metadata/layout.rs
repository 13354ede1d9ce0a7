//! Arguments between the dialects that state alignments and those that state offsets.

use super::{Argument, ArgumentKind, Conversion, Dialect, ElementType, Kernel};
use crate::problem::Problem;

/// The size of version 5's block of hidden arguments, within which gaps are normal.
const HIDDEN_BLOCK: u64 = 256;

pub(super) fn convert_arguments(
    kernel: &mut Kernel,
    to: Dialect,
    conversion: &mut Conversion,
) -> Result<(), Problem> {
    let offsets: Vec<_> = kernel.argument_offsets().collect();
    let Some(arguments) = kernel.arguments.take() else { return Ok(()) };
    let mut converted = Vec::with_capacity(arguments.len());
    let mut end = 0;
    for (mut argument, offset) in arguments.into_iter().zip(offsets) {
        let refusal = |message: String| Problem::error(argument.origin.at, message);
        if let (true, Some(offset)) = (to.is_msgpack(), offset) {
            let too_far = |_| refusal(format!("the offset {offset} does not fit 32 bits"));
            argument.offset = Some(u32::try_from(offset).map_err(too_far)?);
        } else if let (None, Some(offset), Some(size)) = (argument.align, offset, argument.size) {
            let is_hidden = argument.kind.is_some_and(ArgumentKind::is_hidden);
            let in_block = is_hidden && (end..end + HIDDEN_BLOCK).contains(&offset);
            if in_block && alignment(end, offset, size).is_none() {
                conversion
                    .assumed
                    .insert("`HiddenNone` fills the gaps among hidden arguments".into());
                converted.push(filler((offset - end) as u32));
                end = offset;
            }
            argument.align = Some(alignment(end, offset, size).ok_or_else(|| {
                refusal(format!(
                    "{to} cannot place this argument: no alignment leads from byte {end} to {offset}"
                ))
            })?);
            conversion
                .assumed
                .insert("each alignment is chosen to give the argument's offset".into());
            end = offset + u64::from(size);
        }
        if let Some(kind) = argument.kind.filter(|kind| !kind.exists_in(to)) {
            conversion.dropped.insert(format!("the kind `{}`", kind.name()));
            argument.kind = Some(ArgumentKind::HiddenNone);
        }
        converted.push(argument);
    }
    kernel.arguments = Some(converted);
    Ok(())
}

/// Extends the kernarg size over the hidden arguments, and says whether it fell short of them.
///
/// Up to LLVM 5 the size left them out. From version 3 on it is all that the runtime allocates.
pub(super) fn cover_hidden_arguments(kernel: &mut Kernel) -> bool {
    let hidden = kernel.arguments().iter().filter(|a| a.kind.is_some_and(ArgumentKind::is_hidden));
    let end = hidden.filter_map(|a| Some(u64::from(a.offset?) + u64::from(a.size?))).max();
    let falls_short = kernel.kernarg_size.is_some() && kernel.kernarg_size < end;
    if falls_short {
        kernel.kernarg_size = end;
    }
    falls_short
}

/// The power of two nearest the size that rounds `end` up to `offset`.
fn alignment(end: u64, offset: u64, size: u32) -> Option<u32> {
    let powers = (0..32).map(|exponent| 1u32 << exponent);
    let fitting = powers.filter(|&align| end.next_multiple_of(align.into()) == offset);
    fitting.min_by_key(|align| align.abs_diff(size))
}

fn filler(size: u32) -> Argument {
    Argument {
        size: Some(size),
        align: Some(1),
        kind: Some(ArgumentKind::HiddenNone),
        element_type: Some(ElementType::I8),
        ..Argument::default()
    }
}
