//! What llc accepts without a word, though no function can work so.

use std::ops::Range;

use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::Processor;

use super::{Argument, Function, Location, Value};

/// The register file, empty for the stack, and the bytes in it that an argument takes.
pub(super) fn extent(argument: Argument, value: &Value) -> (&str, Range<u64>) {
    let (file, start) = match &value.location {
        Location::Register(register) => (register.file.as_str(), 4 * u64::from(register.first)),
        Location::Stack(offset) => ("", u64::from(*offset)),
    };
    (file, start..start + 4 * u64::from(argument.class().words()))
}

pub(super) fn find(function: &Function, processor: Option<Processor>) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (&argument, value) in &function.arguments {
        let Some(at) = value.at else { continue };
        let key = argument.key();
        let mut warn = |message: String| warnings.push(Problem::warning(at, message));
        match value.mask {
            Some(0) => warn(format!("the mask of {key} is 0, so it holds nothing")),
            Some(mask) if has_gap(mask) => warn(format!("the mask of {key} has a gap: {mask:#b}")),
            _ => {}
        }
        match (&value.location, processor) {
            (Location::Stack(offset), _) if !offset.is_multiple_of(4) => {
                warn(format!("the offset {offset} of {key} is not a multiple of 4"));
            }
            (Location::Register(register), Some(processor)) if !register.exists_on(processor) => {
                warn(format!("{processor} has no register {register}"));
            }
            _ => {}
        }
        // Each pair is reported once, at the later of the two in the text.
        for (&other, earlier) in function.arguments.iter().filter(|(_, other)| other.at < value.at)
        {
            if overlap((argument, value), (other, earlier)) {
                let whose = if earlier.at.is_none() { "the default of " } else { "" };
                let message = format!("{key} overlaps {whose}{}, which is {earlier}", other.key());
                warnings.push(Problem::warning(at, message));
            }
        }
    }
    warnings
}

fn has_gap(mask: u32) -> bool {
    mask.leading_zeros() + mask.count_ones() + mask.trailing_zeros() != 32
}

fn overlap((a, a_value): (Argument, &Value), (b, b_value): (Argument, &Value)) -> bool {
    let ((a_file, a_bytes), (b_file, b_bytes)) = (extent(a, a_value), extent(b, b_value));
    let bits = |value: &Value, bytes: &Range<u64>, byte: u64| {
        value.mask.unwrap_or(u32::MAX).to_le_bytes()[(byte - bytes.start) as usize % 4]
    };
    let mut shared = a_bytes.clone().filter(|byte| b_bytes.contains(byte));
    a_file == b_file
        && shared.any(|byte| bits(a_value, &a_bytes, byte) & bits(b_value, &b_bytes, byte) != 0)
}
